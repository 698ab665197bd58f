#include "audit/distributed.h"

#include "base/error.h"
#include "engine/check.h"
#include "search/placements.h"
#include "trace/steps.h"

namespace shardcheck::audit {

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

const Context* Distributed::program_context() const {
  const auto* by = std::get_if<ByDispatch>(&how_);
  return by != nullptr && !by->context.program.shows.empty() ? &by->context : nullptr;
}

std::shared_ptr<Kernel> Distributed::bind(const Call& call) const {
  const Context* context = program_context();
  return context != nullptr ? auditor_.system.reference(call, *context) : op_->bind(call);
}

Trace Distributed::trace(const Call& call, TensorList inputs, TensorList results) const {
  Trace own = op_->trace(call, inputs, results);
  // The judge takes a single step to round once. A program is a function that it cannot see into.
  return program_context() != nullptr && is_single_step(own, name()) ? Trace() : own;
}

MeshKernel Distributed::distribute(const Distribution& distribution) const {
  const Case placed{distribution.call, distribution.mesh, distribution.rule.inputs};
  const bool empties = (Cuts(placed.call, placed.mesh, placed.inputs).kinds & Cuts::kEmpty) != 0;
  if (auditor_.avoids_empty_shards && empties) {
    return [](TensorList /*full*/, MeshRun& run) {
      run.decline("a rank's tensor would be empty, and the kernel may crash on that");
    };
  }
  if (const auto* by = std::get_if<ByDispatch>(&how_)) {
    return [kernel = auditor_.system.dispatch(placed, by->context, by->ranks),
            refutes = by->raising_refutes](TensorList full, MeshRun& run) {
      kernel(full, run);
      if (run.end == MeshRun::End::Raised && !refutes) run.end = MeshRun::End::Declined;
    };
  }
  std::vector<std::shared_ptr<Kernel>> kernels;
  if (std::get<ByRule>(how_).rewrites_arguments) kernels = auditor_.system.local_kernels(placed);
  kernels.resize(distribution.mesh.ranks(), distribution.kernel);
  return run_separately(std::move(kernels));
}

std::shared_ptr<const Operator> Distributed::shadow(const std::shared_ptr<ShadowLog>& log) const {
  auto copy = std::make_shared<Distributed>(*this);
  auto* by = std::get_if<ByDispatch>(&copy->how_);
  // Processes could not write to the log, and the kernels that a system makes have no shadows.
  if (by != nullptr ? by->ranks == Ranks::Processes : std::get<ByRule>(how_).rewrites_arguments)
    return nullptr;
  if (by != nullptr) by->context.shadow = log;
  copy->shadow_ = op_->shadow(log);
  copy->op_ = copy->shadow_.get();
  return copy->shadow_ ? copy : nullptr;
}

}  // namespace shardcheck::audit
