#include "rules/infer/infer.h"

#include <algorithm>
#include <utility>

#include "calls/explore.h"
#include "engine/discover.h"
#include "language/listing.h"
#include "rules/infer/learner.h"
#include "rules/infer/merge.h"

namespace shardcheck::rules {
namespace {

/// Many calls with few trials each refute more rules than few calls with many.
constexpr int kTrialsPerCall = 32;
constexpr int kTrialsPerAttack = 16;
constexpr int kRoundsPerReview = 3;
/// Variations are there to refute rules, and say little of which rules users will need.
constexpr float kWeightOfVariation = 0.3F;
constexpr float kWeightOfExample = 60;
constexpr int kVariationsPerExample = 32;
constexpr int kPatienceForExample = 16;
constexpr float kWeightOfProbe = 0.03F;
constexpr int kAttemptsPerVariation = 4;
constexpr int kExamplesToExplore = 64;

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

bool keeps_order(const GeneralRule& rule) {
  bool found = std::ranges::any_of(rule.kinds, is_order);
  for_each_term(rule, [&](const Term& term) {
    found |= term.placement.is_partial() && is_order(term.placement.reduction);
  });
  return found;
}

int64_t constants_in(const Call& call) {
  return std::ranges::count_if(call.tensors(), [](const TensorSpec* tensor) {
    return tensor->range && tensor->range->low == tensor->range->high;
  });
}

/// Beside a tensor with dimensions, an int64 without any is cast to its type, however narrow.
void make_prone_to_wrap(Call& call, Draw& draw) {
  for (TensorSpec* spec : call.tensors()) {
    if (is_free(*spec) && is_integer(spec->dtype) && draw.one_in(4))
      *spec = tensor({}, DType::Int64);
  }
}

/// Proposes rules, attacks them, and learns from the calls that refute them.
class Refinement {
 public:
  Refinement(const Operator& op, std::span<const Observation> observations, Settings settings,
             const Effort& effort)
      : op_(op),
        settings_(std::move(settings)),
        effort_(effort),
        random_(derive_seed(settings_.seed, "infer")),
        evidence_(op, observations),
        learner_(evidence_, settings_.partials, effort) {
    settings_.trials = std::min(settings_.trials, kTrialsPerCall);
    std::erase_if(settings_.meshes, [](const Mesh& mesh) { return mesh.axes() != 1; });
  }

  Inference run() {
    if (evidence_.cases().empty()) return {};
    for (Case& instance : explored()) {
      if (is_coherent(op_, instance))
        evidence_.add(observe(std::move(instance), settings_.trials), 1);
    }
    const size_t unvaried = evidence_.cases().size();
    for (const Case& example : effort_.examples) {
      evidence_.add(observe(example, settings_.trials * kPatienceForExample), kWeightOfExample);
      for (int i = 0; i < kVariationsPerExample; ++i) observe_beside(example, 1);
    }
    for (int i = 0; i < effort_.variations; ++i) {
      const Case& start = evidence_.cases()[random_.below(unvaried)].instance();
      observe_beside(start, kWeightOfVariation);
    }
    Settings fresh = reseeded();
    fresh.calls = effort_.attacks + effort_.final_attacks;
    drawn_ = draw_cases(op_, fresh);
    std::ranges::move(explored(), std::back_inserter(drawn_));

    // The rounds end when even new evidence brings no new rule.
    bool probed = effort_.probes == 0;
    for (int round = 1; round <= effort_.rounds; ++round) {
      const std::vector<Conjecture*> proposed = learner_.propose();
      test(proposed, effort_.attacks);
      // The long attacks come early enough for a rule that they refute to be mended.
      if (!proposed.empty() && round % kRoundsPerReview != 0) continue;
      const bool fell = review();
      if (proposed.empty() && !fell && probed) break;
      probed = effort_.probes == 0 || (proposed.empty() && !fell);
      for (const Case& start : learner_.unexplained(effort_.probes))
        observe_beside(start, kWeightOfProbe);
    }
    while (review()) {
    }
    Inference inference{.output_count = output_count()};
    for (const Conjecture* each : learner_.conclude())
      add_rule({each->rule, each->calls, each->trials}, op_.schema(), inference.rules);
    return inference;
  }

 private:
  Settings reseeded() {
    Settings settings = settings_;
    settings.seed = random_.bits();
    return settings;
  }

  std::vector<Case> explored() {
    std::vector<Case> instances;
    if (effort_.explored == 0) return instances;
    Examples examples;
    for (int i = 0; i < kExamplesToExplore; ++i)
      examples.declared.push_back(
          evidence_.cases()[random_.below(evidence_.cases().size())].instance().call);
    const std::vector<Mesh> meshes =
        settings_.meshes.empty() ? default_meshes(1) : settings_.meshes;
    for (Call& call : explore(op_, examples, {random_.bits(), effort_.explored, settings_.dtypes}))
      instances.push_back({std::move(call), random_.pick(meshes)});
    return instances;
  }

  Observation observe(Case instance, int trials) {
    Settings settings = reseeded();
    settings.trials = trials;
    Findings findings = discover(op_, instance.call, instance.mesh, settings);
    return {std::move(instance), std::move(findings)};
  }

  void observe_beside(const Case& start, float weight) {
    for (int attempt = 0; attempt < kAttemptsPerVariation; ++attempt) {
      Variation variation = hostile_variation(op_, settings_, random_);
      Case instance = vary(start, variation).value_or(start);
      if (evidence_.identities().contains(identity_of(instance)) || !is_coherent(op_, instance))
        continue;
      // A constant tensor tests guards well, but its own rules are not worth a line.
      if (constants_in(instance.call) > constants_in(start.call)) weight = 0;
      return evidence_.add(observe(std::move(instance), settings_.trials), weight);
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
      AttackResult result =
          attack_on(*each, std::max(calls * (1 + 2 * traits) / 4, 2 * effort_.least_attacks));
      each->calls += result.survived;
      each->trials += result.trials;
      each->is_refuted = !result.refutations.empty();
      std::ranges::move(result.refutations, std::back_inserter(refutations));
    }
    // A refutation is added to what discovery finds, which may miss it or judge nothing at all.
    for (const Counterexample& refutation : refutations) {
      Observation observation = observe(instance_of(refutation), 2 * kTrialsPerCall);
      observation.findings.rules.push_back({refutation.rule, Verdict::Refuted});
      evidence_.add(observation, 0);
    }
    return !refutations.empty();
  }

  AttackResult attack_on(const Conjecture& conjecture, int calls) {
    // An attack takes the first of them that suit it.
    for (size_t i = drawn_.size(); i > 1; --i) std::swap(drawn_[i - 1], drawn_[random_.below(i)]);
    Settings settings = reseeded();
    settings.trials = std::min(settings.trials, kTrialsPerAttack);
    const RuleFamily family = family_of(conjecture.rule, op_.schema());
    AttackPlan plan{.drawn = drawn_,
                    .seeds = conjecture.examples(),
                    .near_misses = conjecture.near_misses(),
                    .fitted = &evidence_.identities(),
                    .drawn_calls = calls / 3,
                    .varied_calls = calls - calls / 3,
                    .calls = calls,
                    .refutations = effort_.refutations,
                    .rules_per_call = 4};
    std::ranges::copy(effort_.examples, std::back_inserter(plan.near_misses));
    AttackResult result = attack(op_, family, plan, settings);
    if (!result.refutations.empty() || !settings.dtypes.empty() || !keeps_order(conjecture.rule))
      return result;
    // Wrapping around breaks an order, but only where a narrow type meets a large operand.
    settings.dtypes = {DType::Int8, DType::UInt8, DType::Int32, DType::Int64};
    settings.seed = random_.bits();
    Settings drawing = settings;
    drawing.calls = calls;
    std::vector<Case> narrow = draw_cases(op_, drawing);
    for (Case& instance : narrow) make_prone_to_wrap(instance.call, random_);
    plan.drawn_calls = calls;
    plan.drawn = narrow;
    result.refutations = attack(op_, family, std::move(plan), settings).refutations;
    return result;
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
  const Effort& effort_;
  Draw random_;
  Evidence evidence_;
  Learner learner_;
  std::vector<Case> drawn_;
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
                const Settings& settings, std::optional<Effort> effort) {
  const int half = settings.calls / 2;
  if (!effort)
    effort = {.variations = half, .final_attacks = std::max(Effort().final_attacks, half)};
  return Refinement(op, observations, settings, *effort).run();
}

}  // namespace shardcheck::rules
