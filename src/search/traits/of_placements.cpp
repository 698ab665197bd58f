#include <fmt/format.h>

#include "search/traits/catalogue.h"

namespace shardcheck::traits {

/// A rule has its placements in its own text, so the language of guards has no words for these.
void add_placements(Catalogue& c) {
  constexpr float kWeight = 4;
  const auto add = [&](const char* text, Cuts::Kind kind) {
    c.add({kCauses, kind == Cuts::kSeveralAxes ? 0.9 : 1, kWeight}, text,
          [kind](const Cuts& cuts) { return (cuts.kinds & kind) != 0; });
  };
  add("the mesh has several dimensions", Cuts::kSeveralAxes);
  add("a shard is strided", Cuts::kStrided);
  add("the shards are uneven", Cuts::kUneven);
  add("a shard is empty", Cuts::kEmpty);
  add("two mesh dimensions shard one dimension", Cuts::kNested);
  add("the sharded dimensions differ in size", Cuts::kSizesDiffer);
  // A rule's form says as much, but a program's does not.
  c.add({kCauses, 0.95}, "an input is sharded", [](const Cuts& cuts) { return cuts.dims != 0; });
  c.add({kCauses, 0.95}, "an input is Partial", [](const Cuts& cuts) { return cuts.has_shares; });
  for (int dim = 0; dim < kMaxDims; ++dim) {
    c.add({kCauses, 1.1, kWeight}, fmt::format("dimension {} is sharded", dim),
          [dim](const Cuts& cuts) { return (cuts.dims >> dim & 1U) != 0; });
  }
}

}  // namespace shardcheck::traits
