#include "search/coverage.h"

namespace shardcheck {
namespace {

/// A new pair is worth this share of a new feature.
constexpr float kWorthOfAPair = 1 / 18.0F;
constexpr float kAppealAfterRejection = 0.6F;

float novelty(float count) { return 1 / ((1 + count) * (1 + count)); }

}  // namespace

double Coverage::gain(const Features& features) const {
  double total = 0;
  std::vector<float> weights;
  if (!pair_counts_.empty()) weights.reserve(features.size());
  for (const Feature& feature : features) {
    const auto known = singles_.find(feature.id);
    const Single single = known != singles_.end() ? known->second : Single();
    const float weight = feature.weight * single.appeal;
    float pairs = 0;
    for (size_t other = 0; other < weights.size(); ++other) {
      pairs += weights[other] * novelty(pair_counts_[slot_of(feature, features[other])]);
    }
    total += weight * (novelty(single.count) + (kWorthOfAPair * pairs));
    if (!pair_counts_.empty()) weights.push_back(weight);
  }
  return total;
}

void Coverage::cover(const Features& features) {
  for (size_t i = 0; i < features.size(); ++i) {
    ++singles_[features[i].id].count;
    for (size_t other = 0; other < i && !pair_counts_.empty(); ++other) {
      ++pair_counts_[slot_of(features[i], features[other])];
    }
  }
}

void Coverage::note_accepted(const Features& features) {
  for (const Feature& feature : features) {
    Single& single = singles_[feature.id];
    single = {.count = single.count, .accepted = true};
  }
}

void Coverage::note_rejected(const Features& features) {
  for (const Feature& feature : features) {
    Single& single = singles_[feature.id];
    if (!single.accepted) single.appeal *= kAppealAfterRejection;
  }
}

}  // namespace shardcheck
