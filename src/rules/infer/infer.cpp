#include "rules/infer/infer.h"

#include <algorithm>

#include "engine/discover.h"
#include "rules/infer/learner.h"

namespace shardcheck::rules {
namespace {

/// Many calls with few trials each refute more rules than few calls with many.
constexpr int kTrialsPerCall = 32;
constexpr size_t kRefutationsPerRule = 3;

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
        learner_(evidence_, settings_.partials, effort.least_support) {
    settings_.trials = std::min(settings_.trials, kTrialsPerCall);
    std::erase_if(settings_.meshes, [](const Mesh& mesh) { return mesh.axes() != 1; });
  }

  Inference run() {
    if (evidence_.cases().empty()) return {};
    observe_variations();
    Settings fresh = reseeded();
    fresh.calls = 2 * effort_.attacks;
    drawn_ = draw_instances(op_, fresh);
    // They come from small to large, and an attack takes only the first that suit it.
    for (size_t i = drawn_.size(); i > 1; --i) std::swap(drawn_[i - 1], drawn_[random_.below(i)]);

    for (int round = 0; round < effort_.rounds; ++round) {
      const std::vector<Conjecture*> proposed = learner_.propose();
      if (proposed.empty()) break;
      std::vector<Outcome::Refutation> refuting;
      for (Conjecture* conjecture : proposed) test(*conjecture, refuting);
      for (auto& refutation : refuting) learn_from(std::move(refutation));
    }
    Inference inference{.output_count = output_count()};
    for (const Conjecture* each : learner_.conclude()) {
      inference.rules.push_back({each->rule, each->calls, each->trials});
    }
    return inference;
  }

 private:
  Settings reseeded() {
    Settings settings = settings_;
    settings.seed = random_.bits();
    return settings;
  }

  Observation observe(Instance instance, int trials) {
    Settings settings = reseeded();
    settings.trials = trials;
    Findings findings = discover(op_, instance.call, instance.mesh, settings);
    return {std::move(instance), std::move(findings)};
  }

  /// The refutation is added to what discovery finds, which may miss it or judge nothing at all.
  void learn_from(Outcome::Refutation refutation) {
    Observation observation = observe(std::move(refutation.instance), kDefaultTrials);
    observation.findings.rules.push_back({refutation.judgement.rule, Verdict::Refuted});
    evidence_.add(std::move(observation));
  }

  void observe_variations() {
    const size_t goal = evidence_.cases().size() + effort_.variations;
    for (int i = 0; i < 4 * effort_.variations && evidence_.cases().size() < goal; ++i) {
      const Instance& start = evidence_.cases()[random_.below(evidence_.cases().size())].instance();
      Instance instance = vary(op_.schema(), start, settings_, {effort_.wild}, random_);
      if (evidence_.identities().contains(identity_of(instance))) continue;
      if (results_of(op_, instance.call))
        evidence_.add(observe(std::move(instance), settings_.trials));
    }
  }

  void test(Conjecture& conjecture, std::vector<Outcome::Refutation>& refuting) {
    const Campaign campaign{.drawn = drawn_,
                            .seeds = learner_.examples_of(conjecture),
                            .fitted = &evidence_.identities(),
                            .drawn_calls = effort_.attacks / 3,
                            .varied_calls = effort_.attacks - effort_.attacks / 3,
                            .refutations = kRefutationsPerRule,
                            .reach = {effort_.wild}};
    Outcome outcome = attack(op_, thesis_of(conjecture.rule, op_.schema()), campaign, reseeded());
    using enum Conjecture::State;
    conjecture.state = !outcome.refutations.empty()               ? Refuted
                       : outcome.survived < effort_.least_attacks ? Untestable
                                                                  : Survived;
    conjecture.calls = outcome.survived;
    conjecture.trials = outcome.trials;
    std::ranges::move(outcome.refutations, std::back_inserter(refuting));
  }

  std::optional<Expr> output_count() const {
    const auto returns_list = [](const Parameter& result) { return result.type.list; };
    if (std::ranges::none_of(op_.schema().returns, returns_list)) return std::nullopt;
    for (const Expr& count : evidence_.vocabulary().counts) {
      const auto fits = [&](const Case& example) {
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
  std::vector<Instance> drawn_;
};

std::vector<Rule> instances_beside(const GeneralRule& rule, const Schema& schema,
                                   const Instance& instance, const Rule& other) {
  const int outputs = static_cast<int>(other.outputs.size());
  return instantiate(rule, Site(schema, instance.call, instance.mesh, outputs));
}

}  // namespace

std::vector<const InferredRule*> Inference::explaining(const Schema& schema,
                                                       const Instance& instance,
                                                       std::span<const Rule> concrete) const {
  std::vector<const InferredRule*> found;
  if (concrete.empty()) return found;
  for (const InferredRule& each : rules) {
    const auto claimed = instances_beside(each.rule, schema, instance, concrete[0]);
    if (std::ranges::find_first_of(concrete, claimed) != concrete.end()) found.push_back(&each);
  }
  return found;
}

std::vector<Rule> Inference::unexplained(const Schema& schema, const Instance& instance,
                                         std::vector<Rule> concrete) const {
  for (const InferredRule& each : rules) {
    if (concrete.empty()) break;
    const auto claimed = instances_beside(each.rule, schema, instance, concrete[0]);
    std::erase_if(concrete, [&](const Rule& rule) {
      return std::ranges::binary_search(claimed, rule, listed_before);
    });
  }
  return concrete;
}

Inference infer(const Operator& op, std::span<const Observation> observations,
                const Settings& settings, const Effort& effort) {
  return Refinement(op, observations, settings, effort).run();
}

}  // namespace shardcheck::rules
