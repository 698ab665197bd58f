#include "calls/crashes.h"

#include <algorithm>

namespace shardcheck {
namespace {

/// Two calls have much in common by chance.
constexpr int kCrashesOfAPattern = 3;

KnownValues values_in(const Schema& schema, const Call& call) {
  KnownValues values;
  learn_values(schema, call, values);
  return values;
}

}  // namespace

CrashPatterns::CrashPatterns(const Operator& op, const Call& example)
    : vocabulary_(op, values_in(op.schema(), example), kCauses | kBounds) {}

void CrashPatterns::note(const Call& call, bool crashed) {
  const Traits traits = vocabulary_.of_call(call, Mesh());
  table_.add_row(traits);
  crashes_.push_back(crashed);
  successes_.push_back(!crashed);
  const auto is_refuted = [&](const Traits& pattern) { return traits.includes(pattern); };
  if (crashed || (patterns_ && std::ranges::any_of(*patterns_, is_refuted))) patterns_.reset();
}

/// A guard finds the crashes of one cause. A call that is left out by mistake is never tried, so
/// the pattern also has what else they share and most successes lack.
std::vector<Traits> CrashPatterns::learn() const {
  std::vector<Traits> patterns;
  Bits left = crashes_;
  while (const auto guard = table_.separate(left, crashes_, successes_)) {
    const Bits alike = table_.select(*guard, left);
    if (alike.count() < kCrashesOfAPattern) break;
    Traits& pattern = patterns.emplace_back(as_traits(*guard, vocabulary_));
    table_.shared_by(alike).for_each([&](size_t trait) {
      if (2 * table_.select({trait}, successes_).count() <= successes_.count()) pattern.set(trait);
    });
    left = std::move(left) - alike;
  }
  return patterns;
}

bool CrashPatterns::predicts_crash(const Call& call) {
  if (!patterns_) patterns_ = learn();
  const Traits traits = vocabulary_.of_call(call, Mesh());
  return std::ranges::any_of(*patterns_,
                             [&](const Traits& pattern) { return traits.includes(pattern); });
}

}  // namespace shardcheck
