#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "audit/audit.h"
#include "audit/candidates.h"
#include "audit/experiments.h"
#include "audit/ledger.h"

namespace shardcheck::audit {
namespace {

/// What each stage may spend for each call asked for, in the prices of experiments.h.
constexpr double kQueryBudget = 0.6;
constexpr double kTracingBudget = 1.2;
constexpr double kScreeningBudget = 1.6;
constexpr double kDispatchBudget = 0.8;
constexpr double kCacheBudget = 0.15;
/// Handlers are few, and nothing but dispatch judges them.
constexpr double kHandlerBudget = 8;
constexpr double kLeastHandlerBudget = 4000;

/// On fewer calls some rule would not show, or would meet only a dimension of size 1.
constexpr int kLeastCalls = 64;
/// About each rule on each of those calls.
constexpr size_t kLeastScreensOfUsersRules = 512;
constexpr size_t kLeastQueries = 6;
/// However small the budget, a dispatcher that is wrong whatever the placements must be seen.
constexpr size_t kLeastProbes = 4;
constexpr int kProbesOfASpecimen = 8;
/// The other calls that a claim must survive, beside the variants of its own.
constexpr size_t kRetriesOfAClaim = 4;
/// The calls on which a rule that has no verdict is tried.
constexpr size_t kCallsOfARule = 6;
/// An argument that takes no more values than this is a flag or an enumeration.
constexpr size_t kMostModes = 4;

std::vector<Rule> with_replicated(const Specimen& specimen) {
  std::vector<Rule> rows = specimen.rows;
  rows.push_back({.inputs = all_replicated(specimen.call, Mesh())});
  return rows;
}

std::vector<Rule> plain_rules(const Specimen& specimen) {
  std::vector<Rule> rules;
  for (Inputs& inputs : plain_inputs(specimen.call)) rules.push_back({std::move(inputs)});
  return rules;
}

/// Trials tell most of a row where each rank has something of the call, and the call is ordinary.
auto awkwardness(const Plan& row) {
  const Specimen& specimen = *row.specimen;
  const Placed on_line{specimen.call, Mesh{specimen.mesh.size(0)}, row.rule.inputs};
  return std::tuple(specimen.mesh.axes(), has_empty_shard(on_line),
                    specimen.description.oddities.count());
}

/// For each argument, its values if it selects a mode, as `reduction` and `keepdim` do. They come
/// from the calls that lack what `call` lacks: batch norm crashes in evaluation without statistics.
std::vector<std::vector<Value>> modes_for(const Call& call,
                                          const std::vector<Specimen>& specimens) {
  const auto is_absent = [](const Argument& arg) { return arg.value.is<None>(); };
  std::vector<std::vector<Value>> modes(call.args.size());
  for (size_t arg = 0; arg < modes.size(); ++arg) {
    for (const Specimen& specimen : specimens) {
      if (!std::ranges::equal(specimen.call.args, call.args, {}, is_absent, is_absent)) continue;
      const Value& value = specimen.call.args[arg].value;
      if (value.is<bool>() || value.is<int64_t>() || value.is<std::string>()) {
        add_new(modes[arg], value);
      }
      if (modes[arg].size() > kMostModes) break;
    }
    if (modes[arg].size() > kMostModes) modes[arg].clear();
  }
  return modes;
}

/// Plans the search of one operator. Its stages go from what the subject says to what it does.
class Search {
 public:
  Search(Subject& subject, const Schema& schema, const Settings& settings,
         std::vector<Specimen> specimens, Ledger& ledger)
      : subject_(subject),
        source_(subject.source()),
        schema_(schema),
        settings_(settings),
        specimens_(std::move(specimens)),
        ledger_(ledger),
        random_(settings.seed) {}

  void run() {
    for (Specimen& specimen : specimens_) add_rows(specimen, subject_.table(specimen.call));
    if (source_ != Source::Handler) {
      judge_claims();
      if (source_ != Source::Decomposition) judge_the_rest();
      screen_rows();
    }
    probe_dispatcher();
    probe_caches();
    if (source_ != Source::Handler) retry_claims();
  }

 private:
  static void add_rows(Specimen& specimen, const std::vector<Rule>& rows) {
    for (const Rule& row : rows) {
      if (suits(specimen.call, row.inputs)) specimen.rows.push_back(row);
    }
  }

  /// Asks about as many different placements as the budget allows. Where there is no table, the
  /// answers become the rows of all calls with the same outline.
  void judge_claims() {
    const bool tabled = source_ == Source::Table;
    std::map<std::string, int> kin;
    for (const Specimen& specimen : specimens_) ++kin[specimen.outline];
    Agenda agenda;
    for (const Specimen& specimen : specimens_) {
      const double price =
          query_price(source_, specimen.call, specimen.mesh) + screening_price(specimen);
      const auto rows = tabled ? with_replicated(specimen) : plain_rules(specimen);
      for (Rule& rule : on_mesh(specimen, rows, source_ == Source::Function)) {
        const std::string form = form_of(specimen.call, rule);
        Marks marks = {{specimen.mesh.axes() == 1 ? form : "several axes"}};
        if (specimen.mesh.axes() == 1) marks.push_back({to_string(rule)});
        if (specimen.mesh.axes() == 1 && !tabled) {
          const double likely = likelihood_of(specimen.call, rule.inputs);
          marks.push_back({form + specimen.options, likely});
          marks.push_back(
              {to_string(rule) + specimen.outline, likely * std::sqrt(kin[specimen.outline]) / 4});
        }
        agenda.add({&specimen, std::move(rule)}, price, "", marks);
      }
    }
    std::map<std::string, std::vector<Rule>> learned;
    const double allowed = budget(source_ == Source::Decomposition ? kTracingBudget : kQueryBudget);
    for (const Plan& plan : agenda.choose(allowed, kLeastQueries)) {
      const auto rule = ledger_.judge_claim(plan);
      if (!rule || tabled || plan.specimen->mesh.axes() > 1) continue;
      add_new(learned[plan.specimen->outline], *rule);
    }
    for (Specimen& specimen : specimens_) add_rows(specimen, learned[specimen.outline]);
  }

  /// However small the budget, every registered rule is judged. Rules that are code show only when
  /// they are asked for, so each plain placement of the inputs is put to them.
  void judge_the_rest() {
    std::map<std::string, std::vector<Plan>> plans;
    for (const Specimen& specimen : specimens_) {
      std::vector<Rule> rows = with_replicated(specimen);
      if (source_ == Source::Function)
        std::ranges::move(plain_rules(specimen), std::back_inserter(rows));
      for (const Rule& row : rows) {
        plans[form_of(specimen.call, {.inputs = row.inputs}, Dims::Kept)].push_back(
            {&specimen, row});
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
      plan.rule = spread(plan.rule, {&plan.rule, 1}, plan.specimen->mesh, random_);
    const auto is_judged = [&](const Plan& plan) {
      return ledger_.has_verdict_on(plan.rule.inputs);
    };
    for (const Plan& plan : plans) {
      if (std::ranges::any_of(plans, is_judged)) return;
      const auto rule = ledger_.judge_claim(plan);
      const bool is_guess = plan.rule.outputs.empty();
      if (is_guess && (!rule || rule->inputs != plan.rule.inputs)) return;
    }
  }

  /// Tries rows on many more calls without asking, which costs more than the trials do. The subject
  /// is asked about those that fail.
  void screen_rows() {
    Agenda agenda;
    for (const Specimen& specimen : specimens_) {
      const double price = screening_price(specimen);
      for (Rule& rule : on_mesh(specimen, specimen.rows)) {
        if (rule.outputs.empty() || std::ranges::all_of(rule.inputs, is_replicated)) continue;
        const std::string form = form_of(specimen.call, rule);
        const std::string theme = specimen.mesh.axes() == 1 ? form : "several axes";
        agenda.add({&specimen, std::move(rule)}, price, theme,
                   {{theme + dtype_families(specimen.call)}, {form}});
      }
    }
    const size_t least = subject_.stock_digest().empty() ? kLeastScreensOfUsersRules : 1;
    for (const Plan& plan : agenda.choose(budget(kScreeningBudget), least)) ledger_.screen(plan);
  }

  /// Runs the subject on the inputs of its rules, and on inputs one step away from them.
  void probe_dispatcher() {
    const bool handled = source_ == Source::Handler;
    const int trials = handled ? kScreeningTrials : kDispatchTrials;
    Agenda agenda;
    for (const Specimen& specimen : specimens_) {
      const Call& call = specimen.call;
      const std::vector<Rule> rules = on_mesh(specimen, with_replicated(specimen));
      for (int i = 0; i < kProbesOfASpecimen; ++i) {
        const Rule near = random_.pick(rules);
        Plan plan{&specimen,
                  {.inputs = i == 0 ? near.inputs : disturb(call, near.inputs, random_)},
                  {subject_.composite() && random_.one_in(2)}};
        const std::string form = form_of(call, {.inputs = with_sums(plan.rule.inputs)});
        const std::string move = moves_between(plan.rule.inputs, near.inputs);
        // A move from R needs no communication, so it is the one that the subject prefers.
        const double likely = move.starts_with("R ") ? 3 : 1;
        const double price = probe_price(source_, plan.placed(), trials);
        agenda.add(std::move(plan), price, handled ? form : "",
                   {{form}, {move}, {move + dtype_families(call), likely}});
      }
    }
    const double allowed =
        handled ? std::max(kLeastHandlerBudget, budget(kHandlerBudget)) : budget(kDispatchBudget);
    const size_t least = source_ == Source::Decomposition ? 1 : kLeastProbes;
    for (const Plan& plan : agenda.choose(allowed, least)) ledger_.dispatch(plan, trials);
  }

  /// Makes a call after another that differs in one argument, where the subject's keys are equal.
  void probe_caches() {
    Agenda agenda;
    for (const Specimen& specimen : specimens_) {
      const auto arg = static_cast<size_t>(random_.below(schema_.parameters.size()));
      const Parameter& parameter = schema_.parameters[arg];
      const Value& donated = specimens_[random_.below(specimens_.size())].call.args[arg].value;
      for (Value& other : alternatives(parameter, specimen.call.args[arg].value, donated)) {
        const Marks marks = {{parameter.name}, {parameter.name + to_string(other)}};
        Context context{subject_.composite(), specimen.call};
        context.after->args[arg].value = std::move(other);
        const Rule rule = random_.pick(on_mesh(specimen, with_replicated(specimen)));
        agenda.add({&specimen, {.inputs = rule.inputs}, std::move(context)},
                   query_price(source_, specimen.call, specimen.mesh), parameter.name, marks);
      }
    }
    std::set<std::string> stale;
    for (const Plan& plan : agenda.choose(budget(kCacheBudget))) {
      if (!stale.contains(plan.varied_argument()) &&
          subject_.confuses(plan.placed(), *plan.context.after) &&
          ledger_.dispatch(plan, kDispatchTrials)) {
        stale.insert(plan.varied_argument());
      }
    }
  }

  /// A claim has had most of its trials on one call, perhaps a sum where it is wrong for a mean.
  /// Before it holds, it meets that call in each other mode and on each other mesh, and other
  /// calls.
  void retry_claims() {
    std::vector<Mesh> meshes;
    for (const Specimen& specimen : specimens_) add_new(meshes, specimen.mesh);
    for (const Claim& claim : ledger_.unrefuted_claims()) {
      const Rule& rule = claim.judgement.rule;
      const auto retry_on = [&](const Call& call, const Mesh& mesh) {
        const Specimen variant{call, mesh, facts_of(schema_, call), describe(schema_, call)};
        ledger_.retry({&variant, rule});
      };
      const Placed& own = claim.example;
      const auto modes = modes_for(own.call, specimens_);
      for (size_t arg = 0; arg < modes.size(); ++arg) {
        for (const Value& mode : modes[arg]) {
          Call call = own.call;
          call.args[arg].value = mode;
          if (call != own.call) retry_on(call, own.mesh);
        }
      }
      for (const Mesh& mesh : meshes) {
        if (mesh != own.mesh && mesh.axes() == own.mesh.axes()) retry_on(own.call, mesh);
      }
      for (const Plan& plan : calls_with_row(rule).choose(0, kRetriesOfAClaim)) ledger_.retry(plan);
    }
  }

  Agenda calls_with_row(const Rule& rule) const {
    Agenda agenda;
    for (const Specimen& specimen : specimens_) {
      if (specimen.mesh.axes() > 1 || std::ranges::count(specimen.rows, rule) == 0) continue;
      agenda.add({&specimen, rule}, screening_price(specimen), "", {{specimen.options}});
    }
    return agenda;
  }

  /// Rules for the specimen's mesh, made of `rows`.
  std::vector<Rule> on_mesh(const Specimen& specimen, const std::vector<Rule>& rows,
                            bool strided_too = true) {
    std::vector<Rule> rules;
    for (const Rule& row : rows) {
      rules.push_back(spread(row, rows, specimen.mesh, random_));
      if (!strided_too) continue;
      if (auto strided = with_strides(specimen.call, specimen.mesh, row)) rules.push_back(*strided);
    }
    return rules;
  }

  double screening_price(const Specimen& specimen) const {
    const int queries = ledger_.rewrites_arguments() ? specimen.mesh.ranks() : 0;
    return (trial_price(specimen.call, specimen.mesh) * kScreeningTrials) +
           (queries * query_price(source_, specimen.call, specimen.mesh));
  }

  double budget(double for_each_call) const { return for_each_call * settings_.calls; }

  Subject& subject_;
  Source source_;
  const Schema& schema_;
  const Settings& settings_;
  std::vector<Specimen> specimens_;
  Ledger& ledger_;
  Random random_;
};

}  // namespace

void audit_open(const Operator& op, Subject& subject, const Request& request, Result& result) {
  Settings drawn = request.settings;
  drawn.calls = std::max(drawn.calls, kLeastCalls);
  std::vector<Specimen> specimens = draw_specimens(op, subject, drawn);
  result.calls = std::ssize(specimens);
  if (specimens.empty()) {
    result.error = "no call could be generated; give some with --calls";
    return;
  }
  if (!op.specifies_values(specimens[0].call, 0)) result.shape_only = {0};
  Ledger ledger(op, subject, request);
  Search(subject, op.schema(), request.settings, std::move(specimens), ledger).run();
  std::move(ledger).report(result);
}

}  // namespace shardcheck::audit
