#include "audit/lanes.h"

#include "audit/facts.h"

namespace shardcheck::audit {
namespace {

class Declining final : public MeshKernel {
 public:
  explicit Declining(std::unique_ptr<MeshKernel> kernel) : kernel_(std::move(kernel)) {}

  void run(TensorList full, MeshRun& run) override {
    kernel_->run(full, run);
    if (run.end == MeshRun::End::Raised) run.end = MeshRun::End::Declined;
  }

 private:
  std::unique_ptr<MeshKernel> kernel_;
};

class NoKernel final : public MeshKernel {
 public:
  void run(TensorList /*full*/, MeshRun& run) override {
    run.end = MeshRun::End::Declined;
    run.message = "a rank's tensor would be empty, and the kernel may crash on that";
  }
};

Placed placed_by(const Distribution& distribution) {
  return {distribution.call, distribution.mesh, distribution.rule.inputs};
}

}  // namespace

std::unique_ptr<MeshKernel> Lane::distribute(const Distribution& distribution) const {
  if (subject_.avoids_empty_shards && has_empty_shard(placed_by(distribution)))
    return std::make_unique<NoKernel>();
  return kernel_for(distribution);
}

std::unique_ptr<MeshKernel> RuleLane::kernel_for(const Distribution& distribution) const {
  std::vector<std::shared_ptr<Kernel>> kernels;
  if (rewrites_arguments_) kernels = subject().local_kernels(placed_by(distribution));
  kernels.resize(distribution.mesh.ranks(), distribution.kernel);
  return run_separately(std::move(kernels));
}

/// The kernels that the subject makes for each rank have no shadows.
std::shared_ptr<const Operator> RuleLane::shadow(const std::shared_ptr<ShadowLog>& log) const {
  return rewrites_arguments_ ? nullptr : on_shadow<RuleLane>(log, false);
}

/// Processes could not write to the log.
std::shared_ptr<const Operator> DispatchLane::shadow(const std::shared_ptr<ShadowLog>& log) const {
  if (ranks_ == Ranks::Processes) return nullptr;
  Context context = context_;
  context.shadow = log;
  return on_shadow<DispatchLane>(log, std::move(context), raising_);
}

std::unique_ptr<MeshKernel> DispatchLane::kernel_for(const Distribution& distribution) const {
  auto kernel = subject().dispatch(placed_by(distribution), context_, ranks_);
  if (raising_ == Raising::Refutes) return kernel;
  return std::make_unique<Declining>(std::move(kernel));
}

}  // namespace shardcheck::audit
