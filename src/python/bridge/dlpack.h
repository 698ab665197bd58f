#pragma once

#include <nanobind/ndarray.h>

#include "tensor/tensor.h"

namespace shardcheck {

/// Another library's array in CPU memory, as DLPack describes it.
using ArrayView = nanobind::dlpack::dltensor;

nanobind::dlpack::dtype to_dlpack(DType dtype);

/// A copy of an array of any strides. Throws an InputError if it is not on the CPU, or if no
/// tensor can have its dtype or shape.
Tensor read_array(const ArrayView& array);

/// Writes the elements in row-major order, each `item_size` bytes wide.
void write_elements(const Tensor& tensor, void* destination);

}  // namespace shardcheck
