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
    : vocabulary_(op, values_in(op.schema(), example), kCauses | kCoverage | kBounds) {}

void CrashPatterns::note_crash(const Call& call) {
  Traits traits = traits_of(call);
  for (Pattern& pattern : patterns_) {
    Traits shared = pattern.traits & traits;
    const auto has_them = [&](const Traits& success) { return success.includes(shared); };
    if (std::ranges::any_of(successes_, has_them)) continue;
    pattern = {std::move(shared), pattern.crashes + 1};
    return;
  }
  patterns_.push_back({std::move(traits)});
}

void CrashPatterns::note_success(const Call& call) {
  const Traits& traits = *successes_.insert(traits_of(call)).first;
  std::erase_if(patterns_, [&](const Pattern& pattern) { return traits.includes(pattern.traits); });
}

bool CrashPatterns::predicts_crash(const Call& call) const {
  const Traits traits = traits_of(call);
  return std::ranges::any_of(patterns_, [&](const Pattern& pattern) {
    return pattern.crashes >= kCrashesOfAPattern && traits.includes(pattern.traits);
  });
}

}  // namespace shardcheck
