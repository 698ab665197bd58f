#include "engine/judge/compare.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "mesh/shards.h"

namespace shardcheck {
namespace {

/// Whether the pieces have the right size between them, and are only cut in other places.
bool pieces_add_up(Locals locals, const Layout& layout, const Mesh& mesh, const Tensor& expected) {
  int64_t surplus = 0;
  for (int rank = 0; rank < mesh.ranks(); ++rank) {
    const Tensor& local = *locals[rank];
    if (local.dtype() != expected.dtype() || local.ndim() != expected.ndim()) return false;
    const Shape wanted = local_shape(expected.shape(), layout, mesh, rank);
    Shape uncut = local.shape();
    for (const Placement& placement : layout) {
      if (placement.is_shard()) uncut[placement.dim] = wanted[placement.dim];
    }
    if (uncut != wanted) return false;
    surplus += local.numel() - numel(wanted);
  }
  return surplus == 0;
}

/// For each element, the size of the shares that were added to give it. Where they cancel, the
/// rounding error follows their size and not the result's.
Tensor share_sizes(Locals locals, Layout layout, const Mesh& mesh, const Shape& shape) {
  // The least of several sums need not be the one with the least shares.
  std::ranges::replace(layout, Placement::partial(Reduction::Min),
                       Placement::partial(Reduction::Max));
  Tensors sizes;
  sizes.reserve(locals.size());
  for (const Tensor* local : locals) {
    Tensor& size = sizes.emplace_back(local->dtype(), local->shape());
    std::ranges::transform(local->data<double>(), size.data<double>().begin(),
                           [](double value) { return std::isfinite(value) ? std::abs(value) : 0; });
  }
  return recombine(addresses_of(sizes), layout, mesh, shape);
}

bool is_close(double actual, double expected, double tolerance, double shares = 0) {
  return std::abs(actual - expected) <= tolerance * (std::abs(expected) + shares);
}

std::vector<int64_t> unequal_cells(const Tensor& actual, const Tensor& expected) {
  std::vector<int64_t> cells;
  const auto a = actual.data<int64_t>();
  const auto b = expected.data<int64_t>();
  const bool flags = expected.dtype() == DType::Bool;
  for (int64_t i = 0; i < std::ssize(a); ++i) {
    if (flags ? (a[i] != 0) != (b[i] != 0) : a[i] != b[i]) cells.push_back(i);
  }
  return cells;
}

std::vector<int64_t> distant_cells(const Tensor& actual, const Tensor& expected, Locals locals,
                                   const Layout& layout, const Mesh& mesh, double tolerance) {
  std::vector<int64_t> cells;
  const auto a = actual.data<double>();
  const auto b = expected.data<double>();
  std::optional<Tensor> sizes;
  for (int64_t i = 0; i < std::ssize(a); ++i) {
    if (is_close(a[i], b[i], tolerance)) continue;
    if (!sizes && tolerance > 0 && adds_shares(layout)) {
      sizes = share_sizes(locals, layout, mesh, expected.shape());
    }
    if (!sizes || !is_close(a[i], b[i], tolerance, sizes->at(i))) cells.push_back(i);
  }
  return cells;
}

}  // namespace

bool adds_shares(const Layout& layout) {
  return has_reduction(layout, Reduction::Sum) || has_reduction(layout, Reduction::Avg);
}

/// Half-precision kernels compute in float32 and round once; the others round at each step.
double tolerance_of(DType dtype) {
  if (is_half(dtype)) return epsilon(dtype);
  return (epsilon(dtype) < 1e-10 ? 4096 : 32) * epsilon(dtype);
}

std::optional<Mismatch> compare_shapes(Locals locals, const Layout& layout, const Mesh& mesh,
                                       const Tensor& expected) {
  if (!fits(layout, expected.ndim())) return Mismatch{Reason::Layout};
  if (has_local_shapes(locals, layout, mesh, expected)) return std::nullopt;
  return Mismatch{pieces_add_up(locals, layout, mesh, expected) ? Reason::Layout : Reason::Shape};
}

std::vector<int64_t> wrong_cells(const Tensor& actual, const Tensor& expected, Locals locals,
                                 const Layout& layout, const Mesh& mesh, double tolerance) {
  const auto bytes = std::as_bytes(expected.data<Cell>());
  if (bytes.empty() || std::memcmp(actual.data<Cell>().data(), bytes.data(), bytes.size()) == 0)
    return {};
  return is_inexact(expected.dtype())
             ? distant_cells(actual, expected, locals, layout, mesh, tolerance)
             : unequal_cells(actual, expected);
}

std::optional<Mismatch> compare_values(Locals locals, const Layout& layout, const Mesh& mesh,
                                       const Tensor& expected) {
  for (int view = 0, views = view_count(layout, mesh); view < views; ++view) {
    Tensor actual = recombine(locals, layout, mesh, expected.shape(), view);
    auto cells =
        wrong_cells(actual, expected, locals, layout, mesh, tolerance_of(expected.dtype()));
    if (!cells.empty()) return Mismatch{Reason::Values, std::move(actual), std::move(cells)};
  }
  return std::nullopt;
}

}  // namespace shardcheck
