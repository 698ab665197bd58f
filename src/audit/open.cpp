#include <algorithm>
#include <cmath>
#include <deque>
#include <map>
#include <ranges>
#include <set>
#include <tuple>

#include "audit/audit.h"
#include "audit/findings.h"
#include "audit/oracle.h"
#include "audit/program_plans.h"
#include "audit/programs.h"
#include "base/unique.h"
#include "engine/open.h"
#include "search/edits.h"
#include "search/placements.h"

namespace shardcheck::audit {
namespace {

using Rules = Abilities::Rules;

/// What each stage may spend for each call asked for, in the units of `Prices`.
constexpr double kQueryBudget = 0.6;
constexpr double kDerivedRulesBudget = 1.2;
constexpr double kScreeningBudget = 1.6;
constexpr double kDispatchBudget = 0.8;
constexpr double kCacheBudget = 0.15;
constexpr double kStridedBudget = 0.6;
/// Few operators hide their rules, and nothing but dispatch judges them.
constexpr double kHiddenRulesBudget = 8;
constexpr double kLeastHiddenRulesBudget = 4000;

/// On fewer calls some rule would not show, or would meet only a dimension of size 1.
constexpr int kLeastCalls = 64;
/// About each rule on each of those calls.
constexpr size_t kLeastScreensOfUsersRules = 512;
constexpr size_t kLeastQueries = 6;
/// However small the budget, a dispatcher that is wrong whatever the placements must be seen.
constexpr size_t kLeastProbes = 4;
constexpr int kProbesOfASample = 8;
constexpr int kCacheProbesOfASample = 4;
/// Programs go around the plainest of this many calls, under a few placements each.
constexpr size_t kCallsForAProgramSample = 6;
constexpr int kPlacementsOfASample = 4;
/// How much sooner a plan is chosen that the system is likely to have a rule for, or to move into
/// one.
constexpr double kAppealOfLikelyRule = 4;
constexpr double kAppealOfFreeRedistribution = 6;
/// The other calls that a claim must survive, beside the variants of its own.
constexpr size_t kRetriesOfAClaim = 4;
/// The calls on which a rule that has no verdict is tried.
constexpr size_t kCallsOfARule = 6;

std::vector<Rule> with_replicated(const Sample& sample) {
  std::vector<Rule> rows = sample.rows;
  rows.push_back({.inputs = all_replicated(sample.call, Mesh())});
  return rows;
}

std::vector<Rule> plain_rules(const Sample& sample) {
  std::vector<Rule> rules;
  for (Inputs& inputs : plain_inputs(sample.call)) rules.push_back({std::move(inputs)});
  return rules;
}

/// Whether each tensor that is more than a number is sharded, as under most rules.
bool cuts_all(const Call& call, const Inputs& inputs) {
  const auto is_cut = [](const TensorSpec* tensor, const Layout& layout) {
    if (!layout[0].is_shard()) return numel(tensor->shape) == 1;
    return layout[0].split_factor == 1 && tensor->shape[layout[0].dim] > 1;
  };
  return std::ranges::equal(call.tensors(), inputs, is_cut);
}

/// Whether the calls differ in one argument, which holds no tensor.
bool differ_in_one_option(const Call& a, const Call& b) {
  const auto [first, second] = std::ranges::mismatch(a.args, b.args);
  return first != a.args.end() && std::equal(first + 1, a.args.end(), second + 1) &&
         std::ranges::equal(a.tensors(), b.tensors(), [](auto* x, auto* y) { return *x == *y; });
}

/// Trials tell most of a row where each rank has something of the call, and the call is ordinary.
auto awkwardness(const Plan& row) {
  const Sample& sample = *row.sample;
  const Case on_line{sample.call, Mesh{sample.mesh.size(0)}, row.rule.inputs};
  return std::tuple(sample.mesh.axes(), has_empty_shard(on_line), sample.oddities);
}

/// Plans the search of one operator. Its stages go from what the system says to what it does.
class OpenAudit {
 public:
  OpenAudit(const Auditor& auditor, const std::vector<Case>& drawn, KnownValues known)
      : auditor_(auditor),
        rules_(auditor.rules()),
        vocabulary_(auditor.op, known, kCoverage),
        oracle_(auditor, known),
        draw_(auditor.settings.seed),
        variation_{.schema = auditor.schema(), .draw = draw_, .known = std::move(known)} {
    for (const Case& one : drawn)
      samples_.emplace_back(auditor.schema(), vocabulary_, one.call, one.mesh);
  }

  void run(Result& result) && {
    for (Sample& sample : samples_) add_rows(sample, auditor_.system.table(sample.call));
    if (!returns_numbers(auditor_.schema())) judge_single_calls();
    run_programs();
    if (rules_ != Rules::Hidden) retry_claims();
    std::move(oracle_).report(result);
  }

 private:
  void judge_single_calls() {
    if (rules_ != Rules::Hidden) {
      judge_claims();
      if (rules_ != Rules::Derived) judge_the_rest();
      screen_rows();
      if (rules_ == Rules::Computed) screen_strided();
    }
    probe_dispatcher();
    probe_caches();
  }

  static void add_rows(Sample& sample, const std::vector<Rule>& rows) {
    for (const Rule& row : rows) {
      if (suits(sample.call, row.inputs)) sample.rows.push_back(row);
    }
  }

  /// Asks about as many different placements as the budget allows. Where there is no table, the
  /// answers become the rows of all calls with the same outline.
  void judge_claims() {
    const bool tabled = rules_ == Rules::Listed;
    std::map<std::string, int> alike;
    for (const Sample& sample : samples_) ++alike[sample.outline];
    Plans plans(vocabulary_);
    for (const Sample& sample : samples_) {
      const double price = auditor_.query_price(sample.call, sample.mesh) + screening_price(sample);
      const auto rows = tabled ? with_replicated(sample) : plain_rules(sample);
      for (Rule& rule : on_mesh(sample, rows, rules_ == Rules::Computed)) {
        const std::string form = form_of(sample.call, rule);
        Distinctions distinctions = {{sample.mesh.axes() == 1 ? form : "several axes"}};
        if (sample.mesh.axes() == 1) distinctions.push_back({to_string(rule)});
        if (sample.mesh.axes() == 1 && !tabled) {
          const double likely = cuts_all(sample.call, rule.inputs) ? kAppealOfLikelyRule : 1;
          // What is learnt here serves all samples with this outline.
          const double reach = std::sqrt(alike[sample.outline]) / kAppealOfLikelyRule;
          distinctions.push_back({form + sample.options, likely});
          distinctions.push_back({to_string(rule) + sample.outline, likely * reach});
        }
        plans.add({&sample, std::move(rule)}, price, "", distinctions);
      }
    }
    std::map<std::string, std::vector<Rule>> learned;
    const double allowed = budget(rules_ == Rules::Derived ? kDerivedRulesBudget : kQueryBudget);
    for (const Plan& plan : plans.choose(allowed, kLeastQueries)) {
      const auto rule = oracle_.judge_claim(plan);
      if (!rule || tabled || plan.sample->mesh.axes() > 1) continue;
      add_new(learned[plan.sample->outline], *rule);
    }
    for (Sample& sample : samples_) add_rows(sample, learned[sample.outline]);
  }

  /// However small the budget, every registered rule is judged. Rules that are code show only when
  /// they are asked for, so each plain placement of the inputs is put to them.
  void judge_the_rest() {
    std::map<std::string, std::vector<Plan>> plans;
    for (const Sample& sample : samples_) {
      std::vector<Rule> rows = with_replicated(sample);
      if (rules_ == Rules::Computed)
        std::ranges::move(plain_rules(sample), std::back_inserter(rows));
      for (const Rule& row : rows) {
        plans[form_of(sample.call, {.inputs = row.inputs}, Dims::Kept)].push_back({&sample, row});
      }
    }
    for (auto& [inputs, alike] : plans) {
      std::ranges::stable_sort(alike, {}, awkwardness);
      alike.resize(std::min(alike.size(), kCallsOfARule));
      judge_on_one_of(alike);
    }
  }

  void judge_on_one_of(std::vector<Plan>& plans) {
    for (Plan& plan : plans)
      plan.rule = spread(plan.rule, {&plan.rule, 1}, plan.sample->mesh, draw_);
    const auto is_judged = [&](const ClaimedRule& claim) {
      const auto is_its = [&](const Plan& plan) {
        return plan.rule.inputs == claim.judgement.rule.inputs;
      };
      return claim.has_verdict(auditor_.settings.trials) && std::ranges::any_of(plans, is_its);
    };
    for (const Plan& plan : plans) {
      if (std::ranges::any_of(std::views::values(oracle_.claims()), is_judged)) return;
      const auto rule = oracle_.judge_claim(plan);
      const bool is_guess = plan.rule.outputs.empty();
      if (is_guess && (!rule || rule->inputs != plan.rule.inputs)) return;
    }
  }

  /// Tries rows on many more calls without asking, which costs more than the trials do. The system
  /// is asked about those that fail.
  void screen_rows() {
    Plans plans(vocabulary_);
    for (const Sample& sample : samples_) {
      const double price = screening_price(sample);
      for (Rule& rule : on_mesh(sample, sample.rows)) {
        if (rule.outputs.empty() || std::ranges::all_of(rule.inputs, is_replicated)) continue;
        const std::string form = form_of(sample.call, rule);
        const std::string group = sample.mesh.axes() == 1 ? form : "several axes";
        plans.add({&sample, std::move(rule)}, price, group, {{group + sample.dtypes}, {form}});
      }
    }
    const size_t least = auditor_.are_rules_a_users() ? kLeastScreensOfUsersRules : 1;
    for (const Plan& plan : plans.choose(budget(kScreeningBudget), least)) oracle_.screen(plan);
  }

  /// Runs the system on the inputs of its rules, and on inputs one step away from them.
  void probe_dispatcher() {
    const bool is_hidden = rules_ == Rules::Hidden;
    const int trials = is_hidden ? kScreeningTrials : kDispatchTrials;
    Plans plans(vocabulary_);
    for (const Sample& sample : samples_) {
      const Call& call = sample.call;
      const std::vector<Rule> rules = on_mesh(sample, with_replicated(sample));
      for (int i = 0; i < kProbesOfASample; ++i) {
        const Case claimed{call, sample.mesh, draw_.pick(rules).inputs};
        Plan plan{&sample,
                  {(i == 0 ? claimed : varied(claimed, kPlacements)).inputs},
                  draw_.flag() ? auditor_.context_of_rules() : Context()};
        const std::string form = form_of(call, {.inputs = with_sums(plan.rule.inputs)});
        const std::string transition = redistribution(plan.rule.inputs, claimed.inputs);
        // R becomes anything without communication, so that is what a system prefers to do.
        const auto starts_from_replica = [](const Layout& from, const Layout& to) {
          return from == to || is_replicated(from);
        };
        const bool is_free =
            !transition.empty() &&
            std::ranges::equal(plan.rule.inputs, claimed.inputs, starts_from_replica);
        // With mixed dtypes the rule itself is often wrong, which hides what the move does.
        const bool is_alike =
            sample.dtypes.find_first_not_of(sample.dtypes[0]) == std::string::npos;
        const double likely = is_free && is_alike ? kAppealOfFreeRedistribution : 1;
        const double price = auditor_.dispatch_price(plan.placed(), trials);
        plans.add(std::move(plan), price, is_hidden ? form : "",
                  {{form}, {transition}, {transition + sample.dtypes, likely}});
      }
    }
    const double allowed = is_hidden ? std::max(kLeastHiddenRulesBudget, budget(kHiddenRulesBudget))
                                     : budget(kDispatchBudget);
    const size_t least = rules_ == Rules::Derived ? 1 : kLeastProbes;
    for (const Plan& plan : plans.choose(allowed, least)) oracle_.dispatch(plan, trials);
  }

  /// Makes a call after another that differs in one argument, where the system's keys are equal.
  void probe_caches() {
    Plans plans(vocabulary_);
    for (const Sample& sample : samples_) {
      for (int i = 0; i < kCacheProbesOfASample; ++i) {
        Call other = varied({sample.call}, kArguments | kScalars).call;
        if (!differ_in_one_option(sample.call, other)) continue;
        const auto [own, changed] = std::ranges::mismatch(sample.call.args, other.args);
        const bool is_equal = own->value.is_number() && changed->value.is_number() &&
                              own->value.number() == changed->value.number();
        const Distinctions distinctions = {{own->name + (is_equal ? " as a float" : "")},
                                           {own->name + to_string(changed->value)}};
        Context context = auditor_.context_of_rules();
        context.program.earlier = std::move(other);
        const Rule rule = draw_.pick(on_mesh(sample, with_replicated(sample)));
        plans.add({&sample, {.inputs = rule.inputs}, std::move(context), own->name},
                  auditor_.query_price(sample.call, sample.mesh), own->name, distinctions);
      }
    }
    std::set<std::string> stale;
    for (const Plan& plan : plans.choose(budget(kCacheBudget))) {
      if (!stale.contains(plan.varied_argument) &&
          auditor_.system.shares_cache_key(plan.placed(), *plan.context.program.earlier) &&
          oracle_.dispatch(plan, kDispatchTrials)) {
        stale.insert(plan.varied_argument);
      }
    }
  }

  /// Rules that are code work out what becomes of a split factor. Their faults need sizes with more
  /// factors than drawn calls have.
  void screen_strided() {
    std::deque<Sample> grown;
    Plans plans(vocabulary_);
    for (const Sample& sample : samples_) {
      const Call call = varied({sample.call}, kFactors).call;
      const Sample& larger = grown.emplace_back(auditor_.schema(), vocabulary_, call, Mesh{2});
      for (const Rule& plain : plain_rules(larger)) {
        auto rule = with_strided_shards(call, larger.mesh, plain, draw_);
        if (!rule) continue;
        const Distinctions distinctions = {{to_string(*rule) + larger.outline}};
        plans.add({&larger, std::move(*rule)}, screening_price(larger), "", distinctions);
      }
    }
    for (const Plan& plan : plans.choose(budget(kStridedBudget))) oracle_.screen_answer(plan);
  }

  /// Runs the operator among other steps, on the inputs of its rules and on plain ones.
  void run_programs() {
    const bool only_lays_out = auditor_.system.abilities().swept_calls > 0;
    std::vector<const Sample*> plainest;
    plainest.reserve(samples_.size());
    for (const Sample& sample : samples_) plainest.push_back(&sample);
    if (!only_lays_out) {
      std::ranges::stable_sort(plainest, {}, &Sample::oddities);
      plainest.resize(1 + (plainest.size() / kCallsForAProgramSample));
    }
    std::vector<Plan> placed;
    for (const Sample* sample : plainest) {
      // A step makes strided shards for the other operators.
      const std::vector<Rule> claimed =
          on_mesh(*sample, with_replicated(*sample), /*strided_too=*/only_lays_out);
      // Where rules are derived, moving an input takes a search of every placement.
      const std::vector<Rule> any =
          only_lays_out || rules_ == Rules::Derived
              ? claimed
              : on_mesh(*sample, plain_rules(*sample), /*strided_too=*/false);
      for (int i = 0; i < kPlacementsOfASample; ++i)
        placed.push_back({sample, {draw_.pick(i % 2 == 0 ? claimed : any).inputs}});
    }
    ProgramPlanner planner(auditor_, vocabulary_, draw_);
    for (const Plan& plan : planner.sweep(samples_)) oracle_.run_program(plan);
    for (const Plan& plan : planner.around(placed)) oracle_.run_program(plan);
  }

  /// A claim has had most of its trials on one call, perhaps a sum where it is wrong for a mean.
  /// Before it holds, it meets that call in each other mode and on each other mesh, and other
  /// calls.
  void retry_claims() {
    std::vector<Mesh> meshes;
    std::vector<const Call*> calls;
    for (const Sample& sample : samples_) {
      add_new(meshes, sample.mesh);
      calls.push_back(&sample.call);
    }
    // A retry that fails changes the oracle's claim.
    const Claims claims = oracle_.claims();
    for (const auto& [text, claim] : claims) {
      if (!claim.stands(auditor_.settings.trials)) continue;
      const Rule& rule = claim.judgement.rule;
      const auto retry_on = [&](const Call& call, const Mesh& mesh) {
        const Sample variant(auditor_.schema(), vocabulary_, call, mesh);
        oracle_.retry({&variant, rule});
      };
      const Case& own = claim.example;
      for (const Call& call : in_other_modes(own.call, calls)) retry_on(call, own.mesh);
      for (const Mesh& mesh : meshes) {
        if (mesh != own.mesh && mesh.axes() == own.mesh.axes()) retry_on(own.call, mesh);
      }
      Plans plans(vocabulary_);
      for (const Sample& sample : samples_) {
        if (sample.mesh.axes() > 1 || std::ranges::count(sample.rows, rule) == 0) continue;
        plans.add({&sample, rule}, screening_price(sample), "", {{sample.options}});
      }
      for (const Plan& plan : plans.choose(0, kRetriesOfAClaim)) oracle_.retry(plan);
    }
  }

  Case varied(const Case& start, Aspects aspects) {
    variation_.aspects = aspects;
    return vary(start, variation_).value_or(start);
  }

  /// Rules for the sample's mesh, made of `rows`.
  std::vector<Rule> on_mesh(const Sample& sample, const std::vector<Rule>& rows,
                            bool strided_too = true) {
    std::vector<Rule> rules;
    for (const Rule& row : rows) {
      rules.push_back(spread(row, rows, sample.mesh, draw_));
      if (!strided_too) continue;
      if (auto strided = with_strided_shards(sample.call, sample.mesh, row, draw_))
        rules.push_back(*strided);
    }
    return rules;
  }

  double screening_price(const Sample& sample) const {
    const int queries = oracle_.rewrites_arguments() ? sample.mesh.ranks() : 0;
    return (trial_price(sample.call, sample.mesh) * kScreeningTrials) +
           (queries * auditor_.query_price(sample.call, sample.mesh));
  }

  double budget(double for_each_call) const { return for_each_call * auditor_.settings.calls; }

  const Auditor& auditor_;
  Rules rules_;
  Vocabulary vocabulary_;
  Oracle oracle_;
  Draw draw_;
  Variation variation_;
  std::vector<Sample> samples_;
};

}  // namespace

void audit_open(const Auditor& auditor, Result& result) {
  Settings settings = auditor.settings;
  settings.calls = std::max(settings.calls, kLeastCalls);
  std::vector<Case> drawn = draw_cases(auditor.op, settings);
  std::erase_if(drawn, [&](const Case& one) {
    return one.call.tensors().empty() || !auditor.system.takes_as_written(one.call);
  });
  result.calls = std::ssize(drawn);
  if (drawn.empty()) {
    result.error = "no call could be generated; give some with --calls";
    return;
  }
  if (!auditor.op.specifies_values(drawn[0].call, 0)) result.shape_only = {0};
  Random random(settings.seed);
  std::vector<Mesh> meshes = auditor.system.abilities().meshes;
  // Dispatch costs more with each rank, and most faults show on two.
  if (meshes.empty()) meshes = {{2}, {2}, {2}, {2}, {3}, {3}, {4}, {2, 2}};
  KnownValues known;
  for (Case& one : drawn) {
    if (settings.meshes.empty()) one.mesh = random.pick(meshes);
    learn_values(auditor.schema(), one.call, known);
  }
  OpenAudit(auditor, drawn, std::move(known)).run(result);
}

}  // namespace shardcheck::audit
