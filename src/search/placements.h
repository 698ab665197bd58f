#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/random.h"
#include "mesh/rule.h"
#include "search/case.h"

namespace shardcheck {

/// What placements do to the inputs of a call.
struct Cuts {
  enum Kind : uint8_t {
    kSeveralAxes = 1 << 0,
    kStrided = 1 << 1,
    kUneven = 1 << 2,
    kEmpty = 1 << 3,
    /// Two axes shard one dimension.
    kNested = 1 << 4,
    /// One axis shards dimensions of different sizes.
    kSizesDiffer = 1 << 5,
  };

  Cuts(const Call& call, const Mesh& mesh, const Inputs& inputs);
  /// The kinds that one tensor's layout has.
  static unsigned of(const Shape& shape, const Layout& layout, const Mesh& mesh);

  unsigned kinds = 0;
  /// One bit for each dimension that is the first to be sharded on some axis.
  uint32_t dims = 0;
  bool has_shares = false;
};

/// Whether some rank has no element of an input, sharded or not.
bool has_empty_shard(const Case& example);

/// R, a shard of each dimension, and each Partial that the dtype has.
Placements placements_for(const TensorSpec& tensor);

Inputs all_replicated(const Call& call, const Mesh& mesh);
/// Inputs for one axis that rules most often take: all tensors placed alike, or one argument alone,
/// or all but one.
std::vector<Inputs> plain_inputs(const Call& call);
/// Every combination for one axis, or nothing if there are more than `limit`.
std::vector<Inputs> every_input(const Call& call, size_t limit);

/// The rule that has `outer` on its first axes and `inner` on the rest.
Rule nest(const Rule& outer, const Rule& inner);
/// Each way to give every axis of the mesh one of `rows`, which are for one axis.
std::vector<Rule> nested(const std::vector<Rule>& rows, const Mesh& mesh);
/// `rule`, which is for one axis, on a random axis of the mesh, with one of `others` on each other.
Rule spread(const Rule& rule, std::span<const Rule> others, const Mesh& mesh, Random& random);

/// `rule` with strided shards for its plain ones, by one of the split factors that divide the
/// sizes.
std::optional<Rule> with_strided_shards(const Call& call, const Mesh& mesh, Rule rule,
                                        Random& random);
/// `inputs` with P(sum) for every Partial.
Inputs with_sums(Inputs inputs);

}  // namespace shardcheck
