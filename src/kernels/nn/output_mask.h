#pragma once

#include <array>

#include "kernels/support/checks.h"
#include "op/draw.h"

namespace shardcheck::kernels {

/// The gradients of input, weight and bias that a backward operator's `output_mask` asks for.
inline Tensors wanted_gradients(Ints output_mask, std::array<Tensor, 3> gradients) {
  Tensors wanted;
  wanted.reserve(gradients.size());
  for (size_t i = 0; i < gradients.size() && i < output_mask.size(); ++i) {
    if (output_mask[i] != 0) wanted.push_back(narrowed(std::move(gradients[i])));
  }
  return wanted;
}

/// Asks for at least one gradient, and for none of a parameter that is absent.
inline Value draw_output_mask(Draw& draw, bool has_weight = true, bool has_bias = true) {
  const bool weight = has_weight && !draw.one_in(8);
  const bool bias = has_bias && !draw.one_in(8);
  return Value::List{!(weight || bias) || !draw.one_in(8), weight, bias};
}

}  // namespace shardcheck::kernels
