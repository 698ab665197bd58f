#include "calls/coverage.h"

namespace shardcheck {
namespace {

/// A feature that no call has shown yet is worth this many new pairs.
constexpr float kSingleWorth = 12;
constexpr float kHopeAfterRejection = 0.6F;

}  // namespace

template <class Visit>
void Coverage::for_each_slot(Features features, Visit visit) const {
  std::vector<float> weights;
  weights.reserve(features.size());
  for (const Feature& feature : features) {
    const float weight = feature.weight * prospects_[feature.id % kSlots].hope;
    visit(feature.id % kSlots, kSingleWorth * weight);
    for (size_t other = 0; other < weights.size(); ++other) {
      visit(((feature.id ^ features[other].id) >> 16) % kSlots, weight * weights[other]);
    }
    weights.push_back(weight);
  }
}

double Coverage::gain(Features features) const {
  double total = 0;
  for_each_slot(features, [&](size_t slot, float weight) {
    const float seen = 1 + counts_[slot];
    total += weight / (seen * seen);
  });
  return total;
}

void Coverage::cover(Features features) {
  for_each_slot(features, [&](size_t slot, float /*weight*/) { ++counts_[slot]; });
}

void Coverage::note_accepted(Features features) {
  for (const Feature& feature : features) prospects_[feature.id % kSlots] = {1, true};
}

void Coverage::note_rejected(Features features) {
  for (const Feature& feature : features) {
    Prospect& prospect = prospects_[feature.id % kSlots];
    if (!prospect.accepted) prospect.hope *= kHopeAfterRejection;
  }
}

}  // namespace shardcheck
