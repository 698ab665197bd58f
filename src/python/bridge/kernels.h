#pragma once

#include <nanobind/nanobind.h>

#include <memory>
#include <vector>

#include "op/kernel.h"
#include "python/bridge/torch_tensors.h"

// Kernels that call into Python. An `Exception` from the callee is a rejection; others, such as
// `KeyboardInterrupt`, pass through the engine.

namespace shardcheck {

/// Calls `function` with a list of tensors, and takes a sequence of tensors from it.
std::shared_ptr<Kernel> function_kernel(nanobind::callable function);

/// Calls `function(*args, **kwargs)` on PyTorch tensors, which take the place of each `TensorSpec`
/// among the arguments or in a list there. The outputs are the tensors in what it returns, and then
/// the inputs at the positions `mutated`.
std::shared_ptr<Kernel> torch_kernel(nanobind::callable function, const nanobind::list& args,
                                     const nanobind::dict& kwargs, std::vector<size_t> mutated,
                                     std::shared_ptr<TensorPool> pool);

/// Of a Python function that is given the `MeshRun` to fill in.
MeshKernel mesh_kernel_of(nanobind::callable function);

}  // namespace shardcheck
