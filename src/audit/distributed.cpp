#include "audit/distributed.h"

#include "base/error.h"
#include "engine/check.h"
#include "search/placements.h"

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

}  // namespace

std::vector<Judgement> Distributed::judge(const Call& call, const Mesh& mesh,
                                          std::span<const Rule> rules, int trials) const {
  Settings settings = auditor_.settings;
  settings.trials = trials;
  Findings findings;
  try {
    findings = check(*this, call, mesh, rules, settings);
  } catch (const InputError& error) {
    findings.error = error.what();
  }
  if (findings.error.empty()) return std::move(findings.rules);
  std::vector<Judgement> errors;
  for (const Rule& rule : rules) {
    errors.push_back({.rule = rule, .verdict = Verdict::Error, .message = findings.error});
  }
  return errors;
}

Judgement Distributed::judge(const Case& placed, int trials) const {
  const Rule rule{.inputs = placed.inputs};
  return judge(placed.call, placed.mesh, {&rule, 1}, trials).front();
}

std::unique_ptr<MeshKernel> Distributed::distribute(const Distribution& distribution) const {
  const Case placed{distribution.call, distribution.mesh, distribution.rule.inputs};
  const bool empties = (Cuts(placed.call, placed.mesh, placed.inputs).kinds & Cuts::kEmpty) != 0;
  if (auditor_.avoids_empty_shards && empties) return std::make_unique<NoKernel>();
  return kernel_for(placed, distribution);
}

std::shared_ptr<const Operator> Distributed::on_shadow(std::shared_ptr<Distributed> copy,
                                                       const std::shared_ptr<ShadowLog>& log) {
  copy->shadow_ = copy->op_->shadow(log);
  copy->op_ = copy->shadow_.get();
  return copy->shadow_ ? copy : nullptr;
}

std::unique_ptr<MeshKernel> ByRule::kernel_for(const Case& placed,
                                               const Distribution& distribution) const {
  std::vector<std::shared_ptr<Kernel>> kernels;
  if (rewrites_arguments_) kernels = system().local_kernels(placed);
  kernels.resize(distribution.mesh.ranks(), distribution.kernel);
  return run_separately(std::move(kernels));
}

/// The kernels that the system makes for each rank have no shadows.
std::shared_ptr<const Operator> ByRule::shadow(const std::shared_ptr<ShadowLog>& log) const {
  return rewrites_arguments_ ? nullptr : on_shadow(std::make_shared<ByRule>(*this), log);
}

/// Processes could not write to the log.
std::shared_ptr<const Operator> ByDispatch::shadow(const std::shared_ptr<ShadowLog>& log) const {
  if (ranks_ == Ranks::Processes) return nullptr;
  const auto copy = std::make_shared<ByDispatch>(*this);
  copy->context_.shadow = log;
  return on_shadow(copy, log);
}

std::unique_ptr<MeshKernel> ByDispatch::kernel_for(const Case& placed,
                                                   const Distribution& /*distribution*/) const {
  auto kernel = system().dispatch(placed, context_, ranks_);
  if (raising_ == Raising::Refutes) return kernel;
  return std::make_unique<Declining>(std::move(kernel));
}

}  // namespace shardcheck::audit
