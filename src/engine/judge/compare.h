#pragma once

#include <optional>
#include <vector>

#include "engine/verdict.h"
#include "mesh/recombine.h"
#include "tensor/promotion.h"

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

/// How much of a float's error to put down to rounding.
struct Allowance {
  /// The dtype whose rounding it is.
  DType precision;
  /// Whether it follows the size of an element's shares too, and not only the element's own.
  bool for_shares = true;
};

/// Whether locals of the right shapes recombine to `expected`, to within the allowance. That is
/// relative to each element, so a large one never hides the error of a small one.
std::optional<Mismatch> compare_values(Locals locals, const Layout& layout, const Mesh& mesh,
                                       const Tensor& expected, Allowance allowance);

}  // namespace shardcheck
