#pragma once

#include <functional>
#include <utility>

#include "op/kernel.h"

namespace shardcheck {

/// Takes the full inputs, and fills the run.
using MeshFunction = std::function<void(Tensors, MeshRun*)>;

class FunctionMeshKernel final : public MeshKernel {
 public:
  explicit FunctionMeshKernel(MeshFunction function) : function_(std::move(function)) {}

  void run(TensorList full, MeshRun& run) override {
    function_(Tensors(full.begin(), full.end()), &run);
  }

 private:
  MeshFunction function_;
};

}  // namespace shardcheck
