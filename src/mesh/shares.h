#pragma once

#include <optional>
#include <span>

#include "base/random.h"
#include "mesh/placement.h"
#include "tensor/tensor.h"

namespace shardcheck {

/// What bounds and attracts the Partial shares of one input.
struct ShareLimits {
  /// No share leaves [low, high]: the dtype's range, or that of an integer it is cast to.
  double low = 0;
  double high = 0;
  /// How far integer shares stray, which keeps them far from overflow.
  double everyday = 0;
  /// Values at which the operator may change its behaviour. Shares reach past them.
  std::span<const double> landmarks;
  /// If set, one share of a sum is the whole and the rest are zeros: this one, modulo their number.
  std::optional<uint64_t> holder;
};

/// The reduction that `reduction` amounts to: on bools, "or" is a maximum and "and" a minimum.
constexpr Reduction effective(Reduction reduction, DType dtype) {
  if (dtype != DType::Bool) return reduction;
  const bool all = reduction == Reduction::Min || reduction == Reduction::Product;
  return all ? Reduction::Min : Reduction::Max;
}

/// Fills `shares` with random tensors of `whole`'s dtype and shape that reduce to it. They do so
/// exactly, but for a Norm, which is as close as the dtype allows and needs `whole` >= 0.
void draw_shares(const Tensor& whole, const Placement& partial, const ShareLimits& limits,
                 Random& random, std::span<Tensor> shares);

}  // namespace shardcheck
