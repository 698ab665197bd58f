#include "audit/causes.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

namespace shardcheck::audit {
namespace {

constexpr size_t kMostFacts = 3;
/// Short of 1, since a wrong rule sometimes survives its few trials.
constexpr double kPreciseEnough = 0.8;
constexpr int kCausesOfAForm = 4;
constexpr int kDismissalsOfAForm = 12;

bool raises(const Outcome& outcome) {
  return outcome.failure->counterexample.reason == Reason::Error;
}

bool contains(const std::vector<std::string>& items, const std::string& item) {
  return std::ranges::find(items, item) != items.end();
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
      if (contains(outcome->facts, fact)) part.add(outcome);
    }
    return part;
  }
};

/// Silent and plain failures come first, so that no other kind accounts for them.
auto simplicity(const Outcome& outcome) {
  const Counterexample& example = outcome.failure->counterexample;
  int64_t elements = 0;
  for (const TensorSpec* tensor : example.call.tensors()) elements += 1 + numel(tensor->shape);
  return std::tuple(raises(outcome), has_non_finite_input(example), example.mesh.axes(),
                    outcome.failure->lane, example.reason,
                    contains(outcome.facts, "a shard is strided"),
                    contains(outcome.facts, "a shard is empty"), elements);
}

bool accounts_for(const Outcome& cause, const Facts& condition, const Outcome& other) {
  const auto shares_form = [&](const std::string& form) { return contains(other.forms, form); };
  const auto holds = [&](const std::string& fact) { return contains(other.facts, fact); };
  return other.failure && raises(other) == raises(cause) &&
         std::ranges::all_of(cause.forms, shares_form) && std::ranges::all_of(condition, holds);
}

}  // namespace

Facts condition_of(const Outcome& failed, const std::vector<Outcome>& outcomes) {
  Sample sample;
  for (const Outcome& other : outcomes) {
    const bool comparable = !other.failure || raises(other) == raises(failed);
    if (other.forms == failed.forms && comparable) sample.add(&other);
  }
  Facts condition;
  while (condition.size() < kMostFacts && sample.precision() < kPreciseEnough) {
    // The information gain of Quinlan's FOIL.
    const std::string* best = nullptr;
    double best_gain = 0;
    for (const std::string& fact : failed.facts) {
      const Sample part = sample.where(fact);
      const double gain = part.failures * std::log(part.precision() / sample.precision());
      if (gain > best_gain) std::tie(best, best_gain) = std::pair(&fact, gain);
    }
    if (best == nullptr) break;
    condition.push_back(*best);
    sample = sample.where(*best);
  }
  return condition;
}

void find_causes(std::vector<Outcome> outcomes, const Investigate& investigate) {
  // The next failure is the last outcome.
  const auto failures = std::ranges::stable_partition(
      outcomes, [](const Outcome& outcome) { return !outcome.failure; });
  std::ranges::stable_sort(failures, std::greater(), simplicity);

  struct Attempts {
    int causes = 0;
    int dismissals = 0;
  };
  std::map<std::pair<std::vector<std::string>, bool>, Attempts> attempts;
  while (!outcomes.empty() && outcomes.back().failure) {
    const Outcome failed = outcomes.back();
    Attempts& made = attempts[{failed.forms, raises(failed)}];
    if (made.causes == kCausesOfAForm || made.dismissals == kDismissalsOfAForm) {
      outcomes.pop_back();
    } else if (const Facts condition = condition_of(failed, outcomes);
               investigate(failed, condition)) {
      ++made.causes;
      std::erase_if(outcomes,
                    [&](const Outcome& other) { return accounts_for(failed, condition, other); });
    } else {
      ++made.dismissals;
      outcomes.pop_back();
    }
  }
}

}  // namespace shardcheck::audit
