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

/// The relative error that a few steps in `dtype` make.
double tolerance_of(DType dtype);

/// The cells in which `actual`, which `locals` recombine to, is not `expected`. Floats may differ
/// by `tolerance` times the size of the element and of the shares that were added to give it. So a
/// large element never hides the error of a small one.
std::vector<int64_t> wrong_cells(const Tensor& actual, const Tensor& expected, Locals locals,
                                 const Layout& layout, const Mesh& mesh, double tolerance);

/// Whether locals of the right shapes recombine to `expected` in every view, as `wrong_cells` sees
/// it.
std::optional<Mismatch> compare_values(Locals locals, const Layout& layout, const Mesh& mesh,
                                       const Tensor& expected);

/// Whether it has a Partial that adds its shares.
bool adds_shares(const Layout& layout);

}  // namespace shardcheck
