#pragma once

#include <span>

#include "engine/model_fault.h"
#include "tensor/tensor.h"

namespace shardcheck::parallel {

/// The kernel calls of one run in float64, of the plain model or of all ranks, in order.
struct Recording {
  struct Step {
    Origin site;
    /// The steps that last wrote its operands.
    std::vector<int> operands;
    /// Its float results.
    Tensors values;
  };

  std::vector<Step> steps;
  /// For each compared tensor, the steps that last wrote it.
  std::vector<std::vector<int>> writers;
};

/// A wrong run beside the plain one.
struct Recordings {
  Recording plain;
  Recording ranks;
  /// What a right value on a rank may be the plain one times, as where DDP averages.
  std::vector<double> factors = {1};
};

/// The first step at which the ranks leave the plain model on the way to the tensors `wrong`.
///
/// A step of either side is matched if the other side has all of its numbers somewhere, so layouts
/// do not matter. Ranks may compute in their own way for a while, as ring attention does, so only
/// those unmatched steps count that reach a wrong tensor through other unmatched ones.
std::optional<Origin> find_origin(const Recordings& runs, TensorList inputs,
                                  std::span<const size_t> wrong, bool is_backward);

}  // namespace shardcheck::parallel
