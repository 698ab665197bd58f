#include "audit/causes.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <tuple>

#include "audit/simplify.h"

namespace shardcheck::audit {
namespace {

constexpr int kMostInferredFacts = 2;
/// In nats. A wrong rule often survives its few trials, so a smaller gain is likely chance.
constexpr double kClearGain = 3;
constexpr int kTurnsOfAForm = 12;
constexpr int kTurnsOfARaisingForm = 4;
/// A fault in the dispatcher shows under many placements, and each is slow to look into.
constexpr int kLeastDispatchTurns = 6;
constexpr int kCallsForADispatchTurn = 30;

bool raises(const Outcome& outcome) {
  return outcome.failure->counterexample.reason == Reason::Error;
}

/// Outcomes that a condition admits.
struct Sample {
  std::vector<const Outcome*> outcomes;
  double failures = 0;

  void add(const Outcome* outcome) {
    outcomes.push_back(outcome);
    failures += outcome->failure ? 1 : 0;
  }
  double precision() const { return failures / static_cast<double>(outcomes.size()); }
  Sample where(const std::string& fact) const {
    Sample part;
    for (const Outcome* outcome : outcomes) {
      if (has_fact(outcome->facts, fact)) part.add(outcome);
    }
    return part;
  }
};

/// Grave and plain failures come first, so that no other kind accounts for them.
auto precedence(const Outcome& outcome) {
  const Counterexample& example = outcome.failure->counterexample;
  int64_t elements = 0;
  for (const TensorSpec* tensor : example.call.tensors()) elements += 1 + numel(tensor->shape);
  const bool degenerate = has_empty_shard({example.call, example.mesh, example.rule.inputs});
  return std::tuple(class_of(example), degenerate, example.mesh.axes(), outcome.failure->lane,
                    outcome.oddities, elements);
}

}  // namespace

Unexplained::Unexplained(std::vector<Outcome> outcomes) : outcomes_(std::move(outcomes)) {
  const auto failures = std::ranges::stable_partition(
      outcomes_, [](const Outcome& outcome) { return !outcome.failure; });
  std::ranges::stable_sort(failures, std::greater(), precedence);
}

std::optional<Outcome> Unexplained::next(SetAsideCounts& set_aside) {
  while (!outcomes_.empty() && outcomes_.back().failure) {
    Outcome failed = std::move(outcomes_.back());
    outcomes_.pop_back();
    if (++turns_[{failed.forms, raises(failed)}] <=
        (raises(failed) ? kTurnsOfARaisingForm : kTurnsOfAForm))
      return failed;
    ++set_aside[SetAside::NotExamined];
  }
  return std::nullopt;
}

Facts Unexplained::condition_of(const Outcome& failed, Facts given, const Facts& candidates) const {
  Sample sample;
  sample.add(&failed);
  for (const Outcome& other : outcomes_) {
    const bool comparable = !other.failure || raises(other) == raises(failed);
    if (comparable && other.forms == failed.forms && has_facts(other.facts, given)) {
      sample.add(&other);
    }
  }
  for (int round = 0; round < kMostInferredFacts; ++round) {
    // The information gain of Quinlan's FOIL.
    const std::string* best = nullptr;
    double best_gain = kClearGain;
    for (const std::string& fact : candidates) {
      const Sample part = sample.where(fact);
      const double gain = part.failures * std::log(part.precision() / sample.precision());
      if (gain > best_gain) std::tie(best, best_gain) = std::pair(&fact, gain);
    }
    if (best == nullptr) break;
    given.push_back(*best);
    sample = sample.where(*best);
  }
  return given;
}

std::vector<Suspect> Unexplained::account_for(const Outcome& failed, const Facts& condition) {
  const auto accounted = std::ranges::stable_partition(outcomes_, [&](const Outcome& other) {
    return !other.failure || raises(other) != raises(failed) ||
           !has_facts(other.forms, failed.forms) || !has_facts(other.facts, condition);
  });
  std::vector<Suspect> failures;
  for (Outcome& outcome : accounted) failures.push_back(std::move(*outcome.failure));
  std::ranges::reverse(failures);
  outcomes_.erase(accounted.begin(), accounted.end());
  return failures;
}

std::vector<Cause> find_causes(const Operator& op, Subject& subject, std::vector<Outcome> outcomes,
                               const Request& request, SetAsideCounts& set_aside) {
  std::vector<Cause> causes;
  // Their positions by forms, whether they raise, and what they need or their whole condition.
  std::map<std::tuple<std::vector<std::string>, bool, Facts>, size_t> known;
  std::map<std::string, size_t> examples;
  int dispatch_turns = kLeastDispatchTurns + (request.settings.calls / kCallsForADispatchTurn);
  Unexplained unexplained(std::move(outcomes));
  while (const auto failed = unexplained.next(set_aside)) {
    const Suspect& suspect = *failed->failure;
    const bool rationed = suspect.lane == Suspect::Lane::Dispatch && !suspect.context.after;
    if (rationed && dispatch_turns-- <= 0) {
      ++set_aside[SetAside::NotExamined];
      continue;
    }
    const auto plain = simplify(op, subject, suspect, request.settings);
    if (!plain) {
      ++set_aside[SetAside::NotReproduced];
      continue;
    }
    const Counterexample& example = plain->suspect.counterexample;
    const Facts condition = unexplained.condition_of(*failed, plain->needs,
                                                     common_facts(failed->facts, plain->untested));
    const auto forms = suspect.context.after
                           ? failed->forms
                           : forms_of(example.call, example.rule, dims_for(subject));
    const std::tuple key(forms, raises(*failed), condition);
    if (!known.contains(key)) {
      auto finding = establish(op, subject, plain->suspect, {true, condition, request.confirm});
      if (!finding) {
        ++set_aside[SetAside::NotReproduced];
        continue;
      }
      const auto [shown, is_new] = examples.try_emplace(
          finding->kind + to_string(finding->judgement.counterexample->call), causes.size());
      if (is_new) causes.push_back({std::move(*finding)});
      known.insert({{key, shown->second}, {{forms, raises(*failed), plain->needs}, shown->second}});
    }
    std::vector<Suspect>& failures = causes[known.at(key)].failures;
    failures.push_back(suspect);
    std::ranges::move(unexplained.account_for(*failed, condition), std::back_inserter(failures));
  }
  return causes;
}

}  // namespace shardcheck::audit
