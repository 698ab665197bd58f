#include "language/dim_maps.h"

#include <algorithm>
#include <bit>

namespace shardcheck::rules {
namespace {

MaybeDim without(uint32_t removed, int d) {
  if ((removed >> d & 1U) != 0) return std::nullopt;
  return d - std::popcount(removed & ((1U << d) - 1));
}

MaybeDim dim_argument(const Value* value, int ndim) {
  if (value == nullptr || !value->is<int64_t>()) return std::nullopt;
  return wrap_dim(value->as<int64_t>(), ndim);
}

/// The dimensions that index tensors select along, and the block that takes their place.
struct Indexing {
  uint32_t selected = 0;
  int first = 0;
  int ndim = 0;

  int result_ndim(const Scope& scope) const {
    return scope.shape().size() - std::popcount(selected) + ndim;
  }
};

std::optional<Indexing> indexing_of(const Scope& scope) {
  const auto indices = scope.list("indices");
  if (indices.size() > kMaxDims) return std::nullopt;
  Indexing indexing;
  for (size_t dim = 0; dim < indices.size(); ++dim) {
    if (!indices[dim].is<TensorSpec>()) continue;
    const auto& index = indices[dim].as<TensorSpec>();
    // What a mask selects depends on its values.
    if (index.dtype == DType::Bool || index.dtype == DType::UInt8) return std::nullopt;
    indexing.selected |= 1U << dim;
    indexing.ndim = std::max(indexing.ndim, index.shape.size());
  }
  if (indexing.selected == 0) return std::nullopt;
  // As in NumPy, the block moves to the front unless the selected dimensions are adjacent.
  const int first = std::countr_zero(indexing.selected);
  if (std::has_single_bit((indexing.selected >> first) + 1)) indexing.first = first;
  return indexing;
}

}  // namespace

MaybeDim kept(const Scope& scope, int d) {
  if (!scope.named_dims()) return std::nullopt;
  return scope.flag("keepdim") ? d : without(*scope.named_dims(), d);
}

MaybeDim squeezed(const Scope& scope, int d) {
  uint32_t ones = 0;
  for (int dim = 0; dim < scope.shape().size(); ++dim) {
    if (scope.shape()[dim] == 1) ones |= 1U << dim;
  }
  return without(ones & scope.named_dims().value_or(ones), d);
}

MaybeDim inserted(const Scope& scope, int d) {
  const MaybeDim at = dim_argument(scope.call().find("dim"), scope.shape().size() + 1);
  if (!at) return std::nullopt;
  return d < *at ? d : d + 1;
}

MaybeDim permuted(const Scope& scope, int d) {
  const int ndim = scope.shape().size();
  const auto order = scope.list("dims");
  for (int position = 0; position < std::ssize(order); ++position) {
    if (dim_argument(&order[position], ndim) == d) return position;
  }
  const MaybeDim a = dim_argument(scope.call().find("dim0"), ndim);
  const MaybeDim b = dim_argument(scope.call().find("dim1"), ndim);
  if (!a || !b) return std::nullopt;
  return d == a || d == b ? *a + *b - d : d;
}

std::optional<Shape> new_shape(const Scope& scope) {
  const auto sizes = scope.list("size").empty() ? scope.list("shape") : scope.list("size");
  if (sizes.size() > kMaxDims) return std::nullopt;
  Shape shape;
  for (const Value& size : sizes) {
    if (!size.is<int64_t>()) return std::nullopt;
    shape.push_back(size.as<int64_t>());
  }
  if (const int64_t product = numel(shape); product < 0) {
    std::ranges::replace(shape, int64_t{-1}, numel(scope.shape()) / -product);
  }
  if (numel(shape) != numel(scope.shape())) return std::nullopt;
  return shape;
}

MaybeDim reshaped(const Scope& scope, int d) {
  const Shape& from = scope.shape();
  const auto to = new_shape(scope);
  if (!to || d >= from.size()) return std::nullopt;
  for (int dim = 0; dim < to->size(); ++dim) {
    if (numel(*to, 0, dim) == numel(from, 0, d) && ((*to)[dim] == 1) == (from[d] == 1)) return dim;
  }
  return std::nullopt;
}

MaybeDim indexed(const Scope& scope, int d) {
  const auto indexing = indexing_of(scope);
  const MaybeDim rest = indexing ? without(indexing->selected, d) : std::nullopt;
  if (!rest) return std::nullopt;
  return *rest < indexing->first ? *rest : *rest + indexing->ndim;
}

MaybeDim gathered(const Scope& scope, int d) {
  const auto indexing = indexing_of(scope);
  if (!indexing || d >= indexing->ndim) return std::nullopt;
  return indexing->first + d;
}

MaybeDim aligned_with_indices(const Scope& scope, int ndim, int d) {
  const auto indexing = indexing_of(scope);
  if (!indexing || d >= indexing->ndim) return std::nullopt;
  const int dim = indexing->first + d + ndim - indexing->result_ndim(scope);
  return dim >= 0 ? MaybeDim(dim) : std::nullopt;
}

MaybeDim aligned(const Scope& scope, int ndim, int d) {
  const int own = scope.shape().size();
  if (d >= own) return std::nullopt;
  if (scope.list("indices").empty()) return d + ndim - own;
  const auto indexing = indexing_of(scope);
  const MaybeDim place = indexed(scope, d);
  if (!indexing || !place) return std::nullopt;
  return *place + ndim - indexing->result_ndim(scope);
}

}  // namespace shardcheck::rules
