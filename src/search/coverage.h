#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

namespace shardcheck {

/// Something that a case exercises, such as one of its traits.
struct Feature {
  /// A hash of what it is.
  uint32_t id;
  /// How often it should turn up.
  float weight;
};
using Features = std::vector<Feature>;

/// How often the cases so far have shown each feature.
class Coverage {
 public:
  /// Most faults need one or two odd things at once, so covering pairs of features too finds them
  /// with fewer cases. It makes `gain` quadratic.
  enum class Of : uint8_t { Singles, Pairs };

  explicit Coverage(Of of) : pair_counts_(of == Of::Pairs ? kPairSlots : 0) {}

  /// What a case with these features would add. It falls as they recur, but never to 0.
  double gain(const Features& features) const;
  void cover(const Features& features);

  /// The kernel's verdict on a case. Features that it has only ever rejected lose their appeal.
  void note_accepted(const Features& features);
  void note_rejected(const Features& features);

 private:
  /// Hashes index the table directly: a collision merely makes a pair look covered.
  static constexpr size_t kPairSlots = 1 << 16;

  struct Single {
    float count = 0;
    float appeal = 1;
    bool accepted = false;
  };

  static size_t slot_of(const Feature& a, const Feature& b) { return (a.id ^ b.id) % kPairSlots; }

  std::unordered_map<uint32_t, Single> singles_;
  std::vector<float> pair_counts_;
};

}  // namespace shardcheck
