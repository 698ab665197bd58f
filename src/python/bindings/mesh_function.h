#pragma once

#include <functional>
#include <utility>

#include "op/kernel.h"

namespace shardcheck {

/// Runs all ranks on the inputs of the run, and fills in the rest.
using MeshFunction = std::function<void(MeshRun*)>;

class FunctionMeshKernel final : public MeshKernel {
 public:
  explicit FunctionMeshKernel(MeshFunction function) : function_(std::move(function)) {}

  void run(TensorList /*full*/, MeshRun& run) override { function_(&run); }

 private:
  MeshFunction function_;
};

}  // namespace shardcheck
