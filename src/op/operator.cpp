#include "op/operator.h"

#include <numeric>

namespace shardcheck {

MeshKernel run_separately(std::vector<std::shared_ptr<Kernel>> kernels) {
  return [kernels = std::move(kernels)](TensorList /*full*/, MeshRun& run) {
    for (int rank = 0; rank < std::ssize(kernels); ++rank) {
      const Status status = kernels[rank]->run(run.inputs[rank], run.outputs[rank]);
      if (!status) return run.raise(rank, status.error());
    }
  };
}

Trace Operator::trace(const Call& call, TensorList inputs, TensorList results) const {
  Trace::Step step{name(), call, std::vector<int>(inputs.size())};
  std::iota(step.operands.begin(), step.operands.end(), 0);
  for (const Tensor& result : results) step.results.push_back({result.shape(), result.dtype()});
  return {.steps = {std::move(step)}};
}

MeshKernel Operator::distribute(const Distribution& distribution) const {
  std::vector<std::shared_ptr<Kernel>> kernels;
  kernels.reserve(distribution.mesh.ranks());
  for (int rank = 0; rank < distribution.mesh.ranks(); ++rank) {
    const std::optional<Call> local = localize(distribution, rank);
    kernels.push_back(local ? bind(*local) : distribution.kernel);
  }
  return run_separately(std::move(kernels));
}

}  // namespace shardcheck
