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
  /// How large integer shares get, unless the whole or a landmark is larger.
  double reach = 0;
  /// Values at which the operator may change its behaviour, ascending. Shares reach past them.
  std::span<const double> landmarks;
  /// If set, one share of a sum is the whole and the rest are zeros: this one, modulo their number.
  std::optional<uint64_t> holder;
  /// Whether the shares of a minimum or maximum lie close to it, down to its very neighbours.
  bool are_close = false;
};

/// A value of `dtype` beside `value`, above it if `direction` is 1 and below if it is -1. Each
/// scale of distance is as likely, from the value's own size down to its neighbour, so a few draws
/// land in any window that starts at `value`.
double close_to(double value, int direction, DType dtype, uint64_t bits);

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

/// Whether these floats surely give one sum in every order of adding. Drawn shares are exact in one
/// order, and another may absorb a small share in two large ones that cancel.
bool add_up_in_any_order(TensorList shares);

}  // namespace shardcheck
