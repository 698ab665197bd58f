#pragma once

#include "base/expected.h"
#include "tensor/tensor.h"

namespace shardcheck::kernels {

/// `torch.matmul`, not yet narrowed. A 1-d factor is a vector, and leading dimensions broadcast.
Expected<Tensor> multiply(const Tensor& a, const Tensor& b);

/// `tensor.mT`, for a tensor of at least 2 dimensions.
Tensor transposed(const Tensor& tensor);

}  // namespace shardcheck::kernels
