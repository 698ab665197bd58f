#pragma once

#include <span>

#include "op/draw.h"

namespace shardcheck::kernels {

using DTypes = std::span<const DType>;

inline constexpr std::array kBitTypes = {DType::Bool,  DType::UInt8, DType::Int8,
                                         DType::Int16, DType::Int32, DType::Int64};

TensorSpec any_tensor(Draw& draw, DTypes dtypes = kRealTypes, int min_ndim = 0, int max_ndim = 4);
/// One without a dimension of size 0.
TensorSpec filled_tensor(Draw& draw, DTypes dtypes = kRealTypes, int min_ndim = 0);
/// A tensor that broadcasts to `first`, usually of its dtype.
TensorSpec operand_beside(Draw& draw, const TensorSpec& first, DTypes dtypes = kRealTypes);
/// A Scalar beside a tensor of `dtype`. Now and then it is a float that promotes the result.
Value scalar_beside(Draw& draw, DType dtype);
/// A `dtype` argument: usually absent.
Value dtype_argument(Draw& draw, DTypes dtypes = kRealTypes);
/// A reduction's optional `dim`.
Value dims_or_none(Draw& draw, const TensorSpec& self);
/// The size that `dim`, counted from either end, has in `shape`.
int64_t size_at(const Shape& shape, int64_t dim);
/// `shape` with another size at `dim`, counted from either end.
Shape with_size_at(const Shape& shape, int64_t dim, int64_t size);

/// (self)
template <const auto& kDTypes = kRealTypes>
Value::List unary_call(Draw& draw) {
  return {any_tensor(draw, kDTypes)};
}

/// (self, other), of which either may broadcast.
Value::List broadcast_pair(Draw& draw, DTypes dtypes);

template <const auto& kDTypes = kRealTypes>
Value::List binary_call(Draw& draw) {
  return broadcast_pair(draw, kDTypes);
}

/// (self, other), of which only `other` broadcasts.
template <const auto& kDTypes>
Value::List in_place_call(Draw& draw) {
  const TensorSpec self = any_tensor(draw, kDTypes);
  return {self, operand_beside(draw, self, kDTypes)};
}

/// (self, Scalar other)
template <const auto& kDTypes = kRealTypes>
Value::List scalar_call(Draw& draw) {
  const TensorSpec self = any_tensor(draw, kDTypes);
  return {self, scalar_beside(draw, self.dtype)};
}

/// (self, dim)
template <int kMinDims = 0>
Value::List dim_call(Draw& draw) {
  const TensorSpec self = any_tensor(draw, kRealTypes, kMinDims);
  return {self, draw.dim(self.shape.size())};
}

/// (self, dims)
Value::List dims_call(Draw& draw);

/// Those of `kLeading`, then a flag such as `keepdim`.
template <Value::List (*kLeading)(Draw&)>
Value::List with_flag(Draw& draw) {
  Value::List call = kLeading(draw);
  call.emplace_back(draw.flag());
  return call;
}

}  // namespace shardcheck::kernels
