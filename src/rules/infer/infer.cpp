#include "rules/infer/infer.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "engine/discover.h"
#include "language/listing.h"
#include "language/parse.h"
#include "rules/attack/sweep.h"
#include "rules/infer/learner.h"
#include "rules/infer/merge.h"
#include "rules/infer/premise.h"

namespace shardcheck::rules {
namespace {

constexpr int kRoundsPerReview = 3;
/// The calls that attack a new rule.
constexpr int kAttacks = 24;
constexpr int kLeastDrawn = 128;
/// The ordinary calls of a custom operator to learn from, and as many for each of its first
/// options.
constexpr int64_t kLeastEvidence = 10;
constexpr std::ptrdiff_t kMostOptions = 2;
/// Variations are there to refute rules, and say little of which rules users will need.
constexpr float kWeightOfVariation = 0.3F;
constexpr int kAttemptsPerVariation = 4;
/// An order may break in a narrow window of values, which few trials miss.
constexpr int kTrialsForOrder = 16;
/// What fails on a short shard fails on most values, but on few calls.
constexpr int kTrialsForShapes = 2;
constexpr int kVariationsForShapes = 400;

/// How hard inference works. Many calls with few trials each refute more rules than few calls with
/// many.
struct Effort {
  /// The most times that rules are proposed and attacked.
  int rounds;
  /// More calls to draw, of which the ordinary ones are learnt from, and variations to learn from.
  int draws;
  int variations;
  /// The calls that attack a rule once more before it is given out.
  int final_attacks;
  /// The refuting calls to learn from when a rule falls.
  int refutations;
  int trials_per_call;
  int trials_per_attack;
  bool sweeps;
};

Effort effort_for(const Operator& op, const Settings& settings) {
  const int half = settings.calls / 2;
  const int final_attacks = std::max(32, half);
  if (is_custom(op)) return {6, 0, 0, final_attacks, 2, 8, 3, false};
  return {12, 3 * settings.calls, half, 2 * final_attacks, 3, 24, 16, true};
}

/// `broadcast(d)...` for four inputs or more that all say so.
GeneralRule abridged(GeneralRule rule, const Schema& schema) {
  const auto is_like_first = [&](const Item& item) {
    return !item.each && to_string(item) == to_string(rule.inputs[0]);
  };
  if (rule.inputs.size() < 4 || rule.inputs[0].choices[0][0].kind != Term::Kind::Broadcast ||
      !std::ranges::all_of(rule.inputs, is_like_first)) {
    return rule;
  }
  rule.inputs.resize(1);
  rule.inputs[0].each = true;
  return resolve(parse_general_rule(to_string(rule)), schema);
}

void add_rule(InferredRule added, const Schema& schema, std::vector<InferredRule>& rules) {
  for (InferredRule& each : rules) {
    if (auto both = merged(each.rule, added.rule, schema)) {
      each = {std::move(*both), std::min(each.calls, added.calls),
              std::min(each.trials, added.trials)};
      return;
    }
  }
  rules.push_back(std::move(added));
}

/// Beside a tensor with dimensions, an int64 without any is cast to its type, however narrow.
void make_prone_to_wrap(Call& call, Draw& draw) {
  for (TensorSpec* spec : call.tensors()) {
    if (is_free(*spec) && is_integer(spec->dtype) && draw.one_in(4))
      *spec = tensor({}, DType::Int64);
  }
}

std::vector<Observation> admitted(const Premise& premise, std::span<const Observation> all) {
  std::vector<Observation> some;
  std::ranges::copy_if(all, std::back_inserter(some),
                       [&](const Observation& one) { return premise.admits(one.instance); });
  return some;
}

/// Proposes rules, attacks them, and learns from the calls that refute them.
class Refinement {
 public:
  Refinement(const Operator& op, std::span<const Observation> observations, Settings settings)
      : op_(op),
        settings_(std::move(settings)),
        effort_(effort_for(op, settings_)),
        random_(derive_seed(settings_.seed, "infer")),
        premise_(op, observations),
        evidence_(op, admitted(premise_, observations)),
        learner_(evidence_, settings_.partials) {
    settings_.trials =
        std::min(settings_.trials, std::max(effort_.trials_per_call, kTrialsForOrder));
    std::erase_if(settings_.meshes, [](const Mesh& mesh) { return mesh.axes() != 1; });
  }

  Inference run() {
    if (evidence_.cases().empty()) return {};
    for (Case& instance : draw(effort_.draws)) {
      if (evidence_.is_ordinary(instance) && is_new(instance))
        evidence_.add(observe(std::move(instance)), 1);
    }
    const size_t unvaried = evidence_.cases().size();
    for (int i = 0; i < effort_.variations; ++i)
      observe_beside(evidence_.cases()[random_.below(unvaried)].instance());
    drawn_ = draw(std::max(kLeastDrawn, kAttacks + effort_.final_attacks));
    if (is_custom(op_)) {
      prefer_float32(op_, drawn_, settings_);
      observe_enough();
    }

    for (int round = 1; round <= effort_.rounds; ++round) {
      const std::vector<Conjecture*> proposed = learner_.propose();
      test(proposed, kAttacks);
      // The long attacks come early enough for a rule that they refute to be mended.
      if (!proposed.empty() && round % kRoundsPerReview != 0) continue;
      if (!review() && proposed.empty()) break;
    }
    while (review()) {
    }
    Inference inference{.output_count = output_count()};
    for (const Conjecture* each : learner_.conclude())
      add_rule({with_needed_premise(*each), each->calls, each->trials}, op_.schema(),
               inference.rules);
    for (InferredRule& each : inference.rules) each.rule = abridged(each.rule, op_.schema());
    return inference;
  }

 private:
  Settings reseeded() {
    Settings settings = settings_;
    settings.seed = random_.bits();
    return settings;
  }

  std::vector<Case> draw(int calls) {
    Settings settings = reseeded();
    settings.calls = calls;
    return calls == 0 ? std::vector<Case>() : draw_cases(op_, settings);
  }

  bool is_new(const Case& instance) const {
    return !evidence_.identities().contains(identity_of(instance));
  }

  /// A degenerate call has hundreds of rules, and serves only to tell which ones fail.
  Observation observe(Case instance) {
    Settings settings = reseeded();
    const int share = evidence_.is_ordinary(instance) ? 1 : 2;
    settings.trials = std::min(settings.trials, effort_.trials_per_call / share);
    Findings findings = discover(op_, instance.call, instance.mesh, settings);
    return {std::move(instance), std::move(findings)};
  }

  /// Few of a custom operator's observed calls may meet the premise, or have a scalar's other sign.
  void observe_enough() {
    const auto options = std::ranges::count_if(
        op_.schema().parameters, [](const Parameter& each) { return !is_operand(each.role); });
    const int64_t wanted = kLeastEvidence * (1 + std::min(options, kMostOptions));
    for (const Case& instance : drawn_) {
      if (std::ranges::count_if(evidence_.cases(), &ObservedCall::is_ordinary) >= wanted) return;
      if (premise_.admits(instance) && evidence_.is_ordinary(instance) && is_new(instance))
        evidence_.add(observe(instance), 1);
    }
  }

  void observe_beside(const Case& start) {
    for (int attempt = 0; attempt < kAttemptsPerVariation; ++attempt) {
      Variation variation = hostile_variation(op_, settings_, random_);
      Case instance = vary(start, variation).value_or(start);
      if (is_new(instance) && is_coherent(op_, instance))
        return evidence_.add(observe(std::move(instance)), kWeightOfVariation);
    }
  }

  /// Gives the final attack to the rules that would be given out now. Returns whether one fell.
  bool review() {
    std::vector<Conjecture*> chosen = learner_.conclude();
    std::erase_if(chosen, [](Conjecture* each) { return std::exchange(each->thoroughly, true); });
    return test(chosen, effort_.final_attacks);
  }

  bool test(const std::vector<Conjecture*>& conjectures, int calls) {
    std::vector<Counterexample> refutations;
    for (Conjecture* each : conjectures) {
      // Each trait of a guard is one more thing that may fit the evidence by luck.
      const int traits = static_cast<int>(each->guard.size());
      AttackResult result = attack_on(*each, premise_.added_to(each->rule),
                                      std::max(calls * (1 + 2 * traits) / 4, 2 * kLeastAttacks));
      each->calls += result.survived;
      each->trials += result.trials;
      each->is_refuted = !result.refutations.empty();
      log_debug("{}: '{}' {} after {} calls", op_.name(), to_string(each->rule),
                each->is_refuted ? "falls" : "stands", each->calls);
      std::ranges::move(result.refutations, std::back_inserter(refutations));
    }
    // A refutation is added to what discovery finds, which may miss it or judge nothing at all.
    for (const Counterexample& refutation : refutations) {
      // A slow operator cannot afford the hundreds of rules of a degenerate call.
      const Case instance = instance_of(refutation);
      Observation observation = is_custom(op_) && !evidence_.is_ordinary(instance)
                                    ? Observation{instance, {.skipped = 1}}
                                    : observe(instance);
      observation.findings.rules.push_back({refutation.rule, Verdict::Refuted});
      evidence_.add(observation, 0);
      refuting_.push_back(observation.instance);
    }
    return !refutations.empty();
  }

  GeneralRule with_needed_premise(const Conjecture& conjecture) {
    const GeneralRule& rule = conjecture.rule;
    if (premise_.empty() || attack_on(conjecture, rule, effort_.final_attacks).refutations.empty())
      return rule;
    return premise_.added_to(rule);
  }

  /// `rule` is the conjecture's, with the premise or without.
  AttackResult attack_on(const Conjecture& conjecture, const GeneralRule& rule, int calls) {
    // An attack takes the first of them that suit it.
    for (size_t i = drawn_.size(); i > 1; --i) std::swap(drawn_[i - 1], drawn_[random_.below(i)]);
    Settings settings = reseeded();
    settings.trials =
        std::min(settings.trials,
                 keeps_order(conjecture.rule) ? kTrialsForOrder : effort_.trials_per_attack);
    const RuleFamily family = family_of(rule, op_.schema());
    AttackPlan plan{.drawn = drawn_,
                    .seeds = conjecture.examples(),
                    .near_misses = conjecture.near_misses(),
                    .fitted = &evidence_.identities(),
                    .drawn_calls = calls / 3,
                    .varied_calls = calls - calls / 3,
                    .calls = calls,
                    .refutations = effort_.refutations,
                    .rules_per_call = 4};
    // What refuted another rule is where the operator has its quirks.
    std::ranges::copy(refuting_, std::back_inserter(plan.near_misses));
    AttackResult result = attack(op_, family, plan, settings);
    if (result.refutations.empty() && conjecture.thoroughly && shards(conjecture.rule))
      result.refutations = attack_with_shapes(family, plan.near_misses);
    if (!result.refutations.empty() || !settings.dtypes.empty() || !keeps_order(conjecture.rule))
      return result;
    // Wrapping around breaks an order, but only where a narrow type meets a large operand.
    settings.dtypes = {DType::Int8, DType::UInt8, DType::Int32, DType::Int64};
    settings.seed = random_.bits();
    Settings drawing = settings;
    drawing.calls = calls;
    std::vector<Case> narrow = draw_cases(op_, drawing);
    std::erase_if(narrow, [&](const Case& one) { return !is_in_domain(op_, drawn_, one.call); });
    if (narrow.empty()) return result;
    for (Case& instance : narrow) make_prone_to_wrap(instance.call, random_);
    plan.drawn_calls = calls;
    plan.drawn = narrow;
    result.refutations = attack(op_, family, std::move(plan), settings).refutations;
    return result;
  }

  /// As `check` does: on all small sizes, on many variations, and on each mesh's awkward sizes.
  /// A slow operator meets each drawn call once.
  std::vector<Counterexample> attack_with_shapes(const RuleFamily& family,
                                                 std::vector<Case> near_misses) {
    std::vector<Case> calls;
    std::ranges::copy_if(drawn_, std::back_inserter(calls),
                         [&](const Case& each) { return family.concerns(each); });
    if (!effort_.sweeps) {
      Settings once = reseeded();
      once.trials = 1;
      const AttackPlan plan{.drawn = drawn_,
                            .drawn_calls = static_cast<int>(calls.size()),
                            .refutations = effort_.refutations};
      return attack(op_, family, plan, once).refutations;
    }
    const std::vector<Case> small = small_cases(op_.schema(), calls, checks_of(op_));
    Settings settings = reseeded();
    settings.trials = std::min(settings.trials, kTrialsForShapes);
    return attack(op_, family,
                  {.drawn = small,
                   .seeds = std::move(calls),
                   .near_misses = std::move(near_misses),
                   .drawn_calls = static_cast<int>(small.size()),
                   .varied_calls = kVariationsForShapes,
                   .refutations = effort_.refutations,
                   .sweeps = true},
                  settings)
        .refutations;
  }

  std::optional<Expr> output_count() const {
    const auto returns_list = [](const Parameter& result) { return result.type.list; };
    if (std::ranges::none_of(op_.schema().returns, returns_list)) return std::nullopt;
    for (const Expr& count : evidence_.spellings().counts) {
      const auto fits = [&](const ObservedCall& example) {
        return evaluate(count, example.site().scope).integer() == example.output_count();
      };
      if (std::ranges::all_of(evidence_.cases(), fits)) return count;
    }
    return std::nullopt;
  }

  const Operator& op_;
  Settings settings_;
  Effort effort_;
  Draw random_;
  Premise premise_;
  Evidence evidence_;
  Learner learner_;
  std::vector<Case> drawn_;
  std::vector<Case> refuting_;
};

Site site_beside(const Schema& schema, const Case& instance, const Rule& rule) {
  return {schema, instance.call, instance.mesh, static_cast<int>(rule.outputs.size())};
}

}  // namespace

std::vector<const InferredRule*> Inference::explaining(const Schema& schema, const Case& instance,
                                                       std::span<const Rule> concrete) const {
  std::vector<const InferredRule*> found;
  if (concrete.empty()) return found;
  for (const InferredRule& each : rules) {
    const auto claimed = instantiate(each.rule, site_beside(schema, instance, concrete[0]));
    if (std::ranges::find_first_of(concrete, claimed) != concrete.end()) found.push_back(&each);
  }
  return found;
}

std::vector<Rule> Inference::unexplained(const Schema& schema, const Case& instance,
                                         std::vector<Rule> concrete) const {
  if (concrete.empty()) return concrete;
  std::vector<GeneralRule> general;
  general.reserve(rules.size());
  for (const InferredRule& each : rules) general.push_back(each.rule);
  const auto claimed = list_rules(general, site_beside(schema, instance, concrete[0])).rules;
  std::erase_if(concrete, [&](const Rule& rule) {
    return std::ranges::binary_search(claimed, rule, listed_before);
  });
  return concrete;
}

Inference infer(const Operator& op, std::span<const Observation> observations,
                const Settings& settings) {
  return Refinement(op, observations, settings).run();
}

}  // namespace shardcheck::rules
