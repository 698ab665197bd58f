#pragma once

#include <span>
#include <vector>

#include "calls/features.h"

namespace shardcheck {

/// How often the chosen calls have shown each feature and each pair of features. Most faults need
/// one or two odd things at once, so covering the pairs finds them with few calls.
class Coverage {
 public:
  using Features = std::span<const Feature>;

  /// What a call with these features would add. It falls as they recur, but never to 0.
  double gain(Features features) const;
  void cover(Features features);

  /// The kernel's verdict on a call. Features that it has only ever rejected lose their appeal.
  void note_accepted(Features features);
  void note_rejected(Features features);

 private:
  /// Hashes index the tables directly: a collision merely makes a feature look covered.
  static constexpr size_t kSlots = 1 << 16;

  struct Prospect {
    float hope = 1;
    bool accepted = false;
  };

  template <class Visit>
  void for_each_slot(Features features, Visit visit) const;

  std::vector<float> counts_ = std::vector<float>(kSlots);
  std::vector<Prospect> prospects_ = std::vector<Prospect>(kSlots);
};

}  // namespace shardcheck
