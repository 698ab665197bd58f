#pragma once

#include <optional>

#include "language/scope.h"

/// Where dimension `d` of a call's first tensor goes under the usual kinds of operator. Each map
/// reads its arguments by ATen's names for them, and gives nothing where `d` has no such place.
namespace shardcheck::rules {

using MaybeDim = std::optional<int>;

/// Once the dimensions in `dim` are removed, unless `keepdim` is set.
MaybeDim kept(const Scope& scope, int d);
/// Once those of them that have size 1 are removed.
MaybeDim squeezed(const Scope& scope, int d);
/// Once a new dimension is put in at `dim`.
MaybeDim inserted(const Scope& scope, int d);
/// In the order `dims`, or with `dim0` and `dim1` swapped.
MaybeDim permuted(const Scope& scope, int d);
/// The dimension of `size` that starts at the same element.
MaybeDim reshaped(const Scope& scope, int d);
/// In `self[indices]`, if no index selects along it.
MaybeDim indexed(const Scope& scope, int d);
/// Where dimension `d` of the broadcast `indices` is in `self[indices]`.
MaybeDim gathered(const Scope& scope, int d);
/// The dimension of a tensor of `ndim` dimensions that lines up with it, counting from the back of
/// the first tensor or, if there are `indices`, of `self[indices]`. It is negative if there is
/// none.
MaybeDim aligned(const Scope& scope, int ndim, int d);

/// Likewise for dimension `d` of the indices in `self[indices]`. Nothing if the tensor lacks it.
MaybeDim aligned_with_indices(const Scope& scope, int ndim, int d);

/// The call's `size` or `shape` argument, with -1 worked out as `view` does.
std::optional<Shape> new_shape(const Scope& scope);

}  // namespace shardcheck::rules
