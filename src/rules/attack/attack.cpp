#include "rules/attack/attack.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/check.h"
#include "rules/attack/sweep.h"
#include "rules/language/instantiate.h"

namespace shardcheck::rules {
namespace {

/// Variations to draw for each one that is wanted, since most miss the kernel's domain.
constexpr int kAttemptsPerCall = 12;
/// The steps in a row that may fail to bring a call nearer to a guard.
constexpr int kStepsToGuard = 48;
/// What fails at a certain size or mesh fails on most values.
constexpr int kTrialsOfASweptCall = 3;

class Attack {
 public:
  Attack(const Operator& op, const Thesis& thesis, Campaign campaign, const Settings& settings)
      : op_(op),
        thesis_(thesis),
        campaign_(std::move(campaign)),
        settings_(settings),
        random_(derive_seed(settings.seed, "attack")) {}

  Outcome run() {
    auto drawn = campaign_.drawn.begin();
    const auto draw_until = [&](int goal) {
      for (; drawn != campaign_.drawn.end() && !is_over(goal); ++drawn) attempt(*drawn);
    };
    draw_until(campaign_.drawn_calls);
    // Each source of calls makes up for what the other lacks.
    const int goal = std::max(outcome_.survived + campaign_.varied_calls, campaign_.calls);
    for (int left = kAttemptsPerCall * (goal - outcome_.survived); left > 0 && !is_over(goal);
         --left) {
      const auto starts = random_.pick<std::span<const Instance>>(
          {campaign_.drawn, campaign_.drawn, campaign_.seeds, campaign_.seeds,
           campaign_.near_misses, campaign_.near_misses});
      if (!starts.empty()) attempt(approached(starts[random_.below(starts.size())]));
    }
    draw_until(goal);
    if (outcome_.refutations.empty() && !campaign_.swept_meshes.empty()) attempt_sweep();
    // Calls that fail alike and differ otherwise show which of their traits is the cause.
    auto& refutations = outcome_.refutations;
    for (size_t left = kAttemptsPerCall * campaign_.refutations;
         left > 0 && !refutations.empty() && refutations.size() < campaign_.refutations; --left) {
      attempt(varied(refutations[random_.below(refutations.size())].instance));
    }
    return std::move(outcome_);
  }

 private:
  bool is_over(int goal) const {
    return outcome_.survived >= goal || !outcome_.refutations.empty();
  }

  Instance varied(const Instance& start) {
    return vary(op_.schema(), start, settings_, campaign_.reach, random_);
  }

  /// A variation that meets the guard, if a few steps toward it find one. Few calls have
  /// `beta == 0 and alpha == 0` by chance, and variations of the known ones are too much alike.
  Instance approached(Instance current) {
    int distance = thesis_.distance(current);
    for (int misses = 0; misses < kStepsToGuard; ++misses) {
      Instance next = varied(current);
      const int left = thesis_.distance(next);
      if (left == 0) return next;
      if (left >= distance || !results_of(op_, next.call)) continue;
      current = std::move(next);
      distance = left;
      misses = 0;
    }
    return current;
  }

  void attempt_sweep() {
    std::vector<Instance> starts = campaign_.seeds;
    starts.insert(starts.end(), campaign_.drawn.begin(), campaign_.drawn.end());
    for (const Instance& instance :
         sweep(op_, thesis_, starts, campaign_.swept_meshes, campaign_.reach, random_)) {
      attempt(instance, std::min(settings_.trials, kTrialsOfASweptCall));
      if (!outcome_.refutations.empty()) return;
    }
  }

  bool is_new(const Instance& instance) {
    std::string identity = identity_of(instance);
    if (campaign_.fitted != nullptr && campaign_.fitted->contains(identity)) return false;
    return tried_.insert(std::move(identity)).second;
  }

  void attempt(const Instance& instance) { attempt(instance, settings_.trials); }

  void attempt(const Instance& instance, int trials) {
    if (!thesis_.concerns(instance) || !is_new(instance)) return;
    const auto results = results_of(op_, instance.call);
    std::vector<Rule> rules = results ? thesis_.rules(instance, *results) : std::vector<Rule>();
    if (rules.empty()) return;
    while (rules.size() > campaign_.rules_per_call) {
      std::swap(rules[random_.below(rules.size())], rules.back());
      rules.pop_back();
    }
    Settings settings = settings_;
    settings.seed = random_.bits();
    settings.trials = trials;
    record(instance, check(op_, instance.call, instance.mesh, rules, settings));
  }

  void record(const Instance& instance, Findings findings) {
    ++outcome_.claimed;
    if (!findings.error.empty()) outcome_.doubt = findings.error;
    int trials = 0;
    for (Judgement& judgement : findings.rules) {
      outcome_.set_aside += judgement.set_aside;
      if (judgement.verdict == Verdict::Refuted) {
        if (!is_coherent(op_, instance)) {
          trials = 0;
          break;
        }
        outcome_.trials += judgement.trials;
        return outcome_.refutations.push_back({instance, std::move(judgement)});
      }
      if (judgement.verdict == Verdict::Holds) trials = std::max(trials, judgement.trials);
      if (!judgement.message.empty()) outcome_.doubt = judgement.message;
    }
    if (trials == 0) return static_cast<void>(++outcome_.set_aside[SetAside::UnjudgedCall]);
    ++outcome_.survived;
    outcome_.trials += trials;
    campaign_.seeds.push_back(instance);
  }

  const Operator& op_;
  const Thesis& thesis_;
  Campaign campaign_;
  const Settings& settings_;
  Draw random_;
  CallSet tried_;
  Outcome outcome_;
};

void add_landmarks(const Expr& expr, double sign, std::vector<double>& landmarks) {
  if (expr.literal.is_number() && expr.literal.number() != 0 && expr.literal.number() != 1) {
    landmarks.push_back(sign * expr.literal.number());
  }
  const bool negates = expr.name == "-" && expr.args.size() == 1;
  for (const Expr& arg : expr.args) add_landmarks(arg, negates ? -sign : sign, landmarks);
}

}  // namespace

Thesis thesis_of(const GeneralRule& rule, const Schema& schema, bool pinned) {
  return {[&](const Instance& instance) {
            return unmet_conditions(rule, Site(schema, instance.call, instance.mesh));
          },
          [&, pinned](const Instance& instance, TensorList results) {
            const int count = static_cast<int>(results.size());
            const Site site(schema, instance.call, instance.mesh, count);
            const bool too_many = !pinned && count_instances(rule, site) > kMostInstances;
            return too_many ? std::vector<Rule>() : instantiate(rule, site);
          }};
}

std::vector<double> landmarks_of(const GeneralRule& rule) {
  std::vector<double> landmarks;
  for (const Expr& condition : rule.guard) add_landmarks(condition, 1, landmarks);
  return landmarks;
}

std::string identity_of(const Instance& instance) {
  std::string identity = to_string(instance.call) + to_string(instance.mesh);
  for (const TensorSpec* tensor : instance.call.tensors()) {
    const auto [low, high] = values_of(*tensor);
    identity += fmt::format(" {}..{}", low, high);
  }
  return identity;
}

bool is_coherent(const Operator& op, const Instance& instance) {
  const auto results = results_of(op, instance.call);
  if (!results) return false;
  const Layout whole = replicated(instance.mesh);
  const Rule rule{std::vector(instance.call.tensors().size(), whole), {results->size(), whole}};
  const Findings findings = check(op, instance.call, instance.mesh, {&rule, 1}, {.trials = 2});
  return findings.rules.empty() || findings.rules[0].verdict != Verdict::Refuted;
}

Outcome attack(const Operator& op, const Thesis& thesis, Campaign campaign,
               const Settings& settings) {
  return Attack(op, thesis, std::move(campaign), settings).run();
}

}  // namespace shardcheck::rules
