#include "rules/attack/attack.h"

#include <algorithm>
#include <array>

#include "engine/check.h"
#include "language/instantiate.h"
#include "rules/attack/sweep.h"
#include "search/campaign.h"
#include "search/ordinary.h"
#include "search/probe.h"

namespace shardcheck::rules {
namespace {

using Reply = Campaign::Reply;

/// The narrowest integers come twice, since wrapping around breaks so many rules.
constexpr std::array kHostileDTypes = {
    DType::Bool,    DType::UInt8,   DType::UInt8,  DType::Int8,    DType::Int8,
    DType::Int16,   DType::Int32,   DType::Int64,  DType::Float16, DType::BFloat16,
    DType::Float32, DType::Float32, DType::Float64};
constexpr int64_t kLargestVariant = 200;
/// Variations to draw for each one that is wanted, since most miss the kernel's domain.
constexpr int64_t kDrawsPerVariation = 8;
/// The variants of one call that are weighed for how near they come to a guard.
constexpr int kStepsToGuard = 48;
/// What fails at a certain size or mesh fails on most values.
constexpr int kTrialsOfASweptCall = 3;

class Attack {
 public:
  Attack(const Operator& op, const RuleFamily& family, AttackPlan plan, const Settings& settings)
      : op_(op),
        family_(family),
        plan_(std::move(plan)),
        settings_(settings),
        draw_(derive_seed(settings.seed, "attack")),
        variation_(hostile_variation(op, settings, draw_)) {
    variation_.landmarks = family.landmarks;
  }

  AttackResult run() && {
    Campaign campaign([&](const Case& instance) { return judge(instance); });
    campaign.run(plan_.drawn, {plan_.drawn_calls});
    // Each source of calls makes up for what the other lacks.
    const int goal = std::max(campaign.passes() + plan_.varied_calls, plan_.calls);
    campaign.run(kDrawsPerVariation * (goal - campaign.passes()), [&] { return near_guard(); },
                 {goal});
    campaign.run(plan_.drawn, {goal});

    auto& refutations = result_.refutations;
    if (refutations.empty() && plan_.sweeps) {
      plan_.seeds.insert(plan_.seeds.end(), plan_.drawn.begin(), plan_.drawn.end());
      settings_.trials = std::min(settings_.trials, kTrialsOfASweptCall);
      campaign.run(sweep(op_, family_, plan_.seeds, variation_), {});
    }
    // Calls that fail alike and differ otherwise show which of their traits is the cause.
    const auto beside_refutation = [&] {
      return vary(instance_of(refutations[draw_.below(refutations.size())]), variation_);
    };
    if (!refutations.empty()) {
      campaign.run(kDrawsPerVariation * plan_.refutations, beside_refutation,
                   {.failures = plan_.refutations});
    }
    result_.survived = campaign.passes();
    return std::move(result_);
  }

 private:
  /// A variation that meets the guard, if a few steps toward it find one. Few calls have
  /// `beta == 0 and alpha == 0` by chance, and variations of the known ones are too much alike.
  std::optional<Case> near_guard() {
    const auto starts =
        draw_.pick<std::span<const Case>>({plan_.drawn, plan_.seeds, plan_.near_misses});
    if (starts.empty()) return std::nullopt;
    const Case& start = starts[draw_.below(starts.size())];
    const auto nearness = [&](const Case& variant) { return -family_.distance(variant); };
    // A variant that meets the guard goes to the oracle, which runs it anyway.
    const auto accepts = [&](const Case& variant) {
      return family_.concerns(variant) || results_of(op_, variant.call);
    };
    // Any variant that meets the guard beats the start, even if that meets it too.
    const double own = std::min<double>(nearness(start), std::nextafter(0.0, -1.0));
    return climb(start, own, variation_,
                 {.merit = nearness, .accepts = accepts, .variants = kStepsToGuard, .enough = 0});
  }

  Reply judge(const Case& instance) {
    if (!family_.concerns(instance) || !is_in_domain(op_, plan_.drawn, instance.call) ||
        (plan_.fitted != nullptr && plan_.fitted->contains(identity_of(instance)))) {
      return Reply::Void;
    }
    const auto results = results_of(op_, instance.call);
    std::vector<Rule> rules = results ? family_.rules(instance, *results) : std::vector<Rule>();
    if (rules.empty()) return Reply::Void;
    while (rules.size() > plan_.rules_per_call) {
      std::swap(rules[draw_.below(rules.size())], rules.back());
      rules.pop_back();
    }
    settings_.seed = draw_.bits();
    return record(instance, check(op_, instance.call, instance.mesh, rules, settings_));
  }

  Reply record(const Case& instance, Findings findings) {
    ++result_.claimed;
    if (!findings.error.empty()) result_.doubt = findings.error;
    int trials = 0;
    for (Judgement& judgement : findings.rules) {
      result_.set_aside += judgement.set_aside;
      if (judgement.counterexample) {
        if (!is_coherent(op_, instance)) {
          trials = 0;
          break;
        }
        result_.trials += judgement.trials;
        result_.refutations.push_back(std::move(*judgement.counterexample));
        return Reply::Failed;
      }
      if (judgement.verdict == Verdict::Holds) trials = std::max(trials, judgement.trials);
      if (!judgement.message.empty()) result_.doubt = judgement.message;
    }
    if (trials == 0) {
      ++result_.set_aside[SetAside::UnjudgedCall];
      return Reply::Void;
    }
    result_.trials += trials;
    plan_.seeds.push_back(instance);
    return Reply::Passed;
  }

  const Operator& op_;
  const RuleFamily& family_;
  AttackPlan plan_;
  Settings settings_;
  Draw draw_;
  Variation variation_;
  AttackResult result_;
};

void add_landmarks(const Expr& expr, double sign, std::vector<double>& landmarks) {
  if (expr.literal.is_number() && expr.literal.number() != 0 && expr.literal.number() != 1) {
    landmarks.push_back(sign * expr.literal.number());
  }
  const bool negates = expr.name == "-" && expr.args.size() == 1;
  for (const Expr& arg : expr.args) add_landmarks(arg, negates ? -sign : sign, landmarks);
}

}  // namespace

RuleFamily family_of(const GeneralRule& rule, const Schema& schema, bool pinned) {
  std::vector<double> landmarks;
  for (const Expr& condition : rule.guard) add_landmarks(condition, 1, landmarks);
  return {[&](const Case& instance) {
            return unmet_conditions(rule, Site(schema, instance.call, instance.mesh));
          },
          [&, pinned](const Case& instance, TensorList results) {
            const int count = static_cast<int>(results.size());
            const Site site(schema, instance.call, instance.mesh, count);
            const bool too_many = !pinned && count_instances(rule, site) > kMostInstances;
            return too_many ? std::vector<Rule>() : instantiate(rule, site);
          },
          std::move(landmarks)};
}

Variation hostile_variation(const Operator& op, const Settings& settings, Draw& draw) {
  Variation variation{.schema = op.schema(),
                      .draw = draw,
                      .aspects = kWholeCall | kRanks | kExtremes,
                      .checks = checks_of(op),
                      .dtypes = kHostileDTypes,
                      .meshes = {{2}, {2}, {2}, {3}, {3}, {4}, {4}, {5}, {6}, {8}},
                      .most_elements = kLargestVariant,
                      .persistence = 0.5};
  if (!settings.dtypes.empty()) variation.dtypes = settings.dtypes;
  if (!settings.meshes.empty()) variation.meshes = settings.meshes;
  return variation;
}

bool is_coherent(const Operator& op, const Case& instance) {
  const auto results = results_of(op, instance.call);
  if (!results) return false;
  const Layout whole = replicated(instance.mesh);
  const Rule rule{std::vector(instance.call.tensors().size(), whole), {results->size(), whole}};
  const Findings findings = check(op, instance.call, instance.mesh, {&rule, 1}, {.trials = 2});
  return findings.rules.empty() || findings.rules[0].verdict != Verdict::Refuted;
}

AttackResult attack(const Operator& op, const RuleFamily& family, AttackPlan plan,
                    const Settings& settings) {
  return Attack(op, family, std::move(plan), settings).run();
}

}  // namespace shardcheck::rules
