#pragma once

#include <optional>
#include <vector>

#include "engine/verdict.h"
#include "mesh/recombine.h"

namespace shardcheck {

/// How one output fails to be a split of its full result.
struct Mismatch {
  Reason reason = Reason::Values;
  /// For `Reason::Values`: the recombined output, and the cells in which it is wrong.
  std::optional<Tensor> actual;
  std::vector<int64_t> cells;
};

/// Whether the ranks hold `expected`'s dtype and the shapes that `layout` gives them.
std::optional<Mismatch> compare_shapes(Locals locals, const Layout& layout, const Mesh& mesh,
                                       const Tensor& expected);

/// Whether locals of the right shapes recombine to `expected`, to within what rounding at the
/// `precision` of a dtype explains. That allowance is relative to each element and its own shares,
/// so a large element never hides the error of a small one.
std::optional<Mismatch> compare_values(Locals locals, const Layout& layout, const Mesh& mesh,
                                       const Tensor& expected, DType precision);

}  // namespace shardcheck
