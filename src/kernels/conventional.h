#pragma once

#include "op/operator.h"

namespace shardcheck::kernels {

/// An operator that means by its name and its arguments what ATen's do. Built-in operators,
/// PyTorch's and users' own are all such, so none needs to declare these things.
class ConventionalOperator : public Operator {
 public:
  /// An argument that spells the first result's shape gets the local sizes, a convolution's
  /// `groups` the number that the rank has, and group norm's `N`, `C` and `HxW` those of the local
  /// input.
  std::optional<Call> localize(const Distribution& distribution, int rank) const override;
  bool has_output_sizes(const Call& call, TensorList results) const override;

  /// ATen's documentation leaves ties open for unstable sorts, `topk`, `kthvalue`, `median` and
  /// `mode`. `argmax` and `max.dim` promise the first index.
  std::optional<int64_t> tie_dim(const Call& call, size_t output) const override;

  Hints hints() const override;
};

}  // namespace shardcheck::kernels
