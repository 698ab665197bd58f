#pragma once

#include <optional>

#include "op/operator.h"

namespace shardcheck {

/// Whether an argument spells out the first result's shape, as those of `view`, `expand`, `new_*`
/// and many backward operators do. A rank's call then depends on how that result is sharded.
///
/// Such an argument is known by ATen's names for it and by its value, so that users' operators
/// that follow the convention need no registration.
bool has_output_sizes(const Call& call, TensorList results);

/// The call as `rank` makes it, with global sizes replaced by local ones, and a convolution's
/// `groups` by the number that the rank has. Nothing if it is the same as the full call.
std::optional<Call> localize(const Distribution& distribution, int rank);

/// The same where no result is at hand, for a call of an ATen operator: a size argument is known by
/// its name alone, and -1 stays as it is.
Call with_local_sizes(const Call& call, const Rule& rule, const Mesh& mesh, int rank);

}  // namespace shardcheck
