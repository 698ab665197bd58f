#include "engine/trial/pinned_call.h"

#include "mesh/decompose.h"
#include "trace/steps.h"

namespace shardcheck {
namespace {

Call widened(Call call) {
  for (Argument& arg : call.args) {
    for_each_leaf(arg.value, [](Value& leaf) {
      if (leaf.is<DType>()) leaf = widen(leaf.as<DType>());
      if (!leaf.is<TensorSpec>()) return;
      auto& spec = leaf.as<TensorSpec>();
      spec.dtype = widen(spec.dtype);
      if (spec.values) spec.values = spec.values->to(spec.dtype);
    });
  }
  return call;
}

}  // namespace

PinnedCall::PinnedCall(const Operator& op, Call call, const Mesh& mesh, const Tolerance& tolerance)
    : op_(op),
      call_(std::move(call)),
      mesh_(mesh),
      tolerance_(tolerance),
      kernel_(op.bind(call_)) {}

Status PinnedCall::run(TensorList inputs, Tensors& results) {
  results.clear();
  Status status = kernel_->run(inputs, results);
  while (status && specified_.size() < results.size()) {
    specified_.push_back(op_.specifies_values(call_, specified_.size()));
  }
  return status;
}

MeshKernel PinnedCall::distribute(const Rule& rule, TensorList results) const {
  return op_.distribute({call_, mesh_, rule, results, kernel_});
}

Layout PinnedCall::handed_layout(const Rule& rule, size_t input) const {
  const bool rewrite_cuts = !rule.rewrite.empty() && op_.logical_ndim(call_, rule.rewrite, input);
  return rewrite_cuts ? without(Placement::Kind::Shard, rule.inputs[input]) : rule.inputs[input];
}

bool PinnedCall::are_finite(TensorList results) const {
  for (size_t output = 0; output < results.size(); ++output) {
    if (specifies(output) && !is_finite(results[output])) return false;
  }
  return true;
}

const Trace& PinnedCall::trace(TensorList inputs, TensorList results) {
  if (trace_) return *trace_;
  trace_ = op_.trace(call_, inputs, results);
  may_divert_ = !is_single_step() && has_dynamic_shapes(*trace_);
  inexact_dtypes_ = shardcheck::inexact_dtypes(*trace_);
  for (const TensorList tensors : {inputs, results}) {
    for (const Tensor& tensor : tensors) {
      if (is_inexact(tensor.dtype())) inexact_dtypes_.push_back(tensor.dtype());
    }
  }
  return *trace_;
}

bool PinnedCall::is_single_step() const {
  return shardcheck::is_single_step(trace_.value(), op_.name());
}

PinnedCall& PinnedCall::shadow() {
  if (!shadow_) {
    auto log = std::make_shared<ShadowLog>();
    if (!trace_.value().steps.empty() && !is_single_step()) shadow_op_ = op_.shadow(log);
    if (shadow_op_) {
      log_ = std::move(log);
      shadow_ = std::make_unique<PinnedCall>(*shadow_op_, call_, mesh_);
    } else {
      Call call = widened(call_);
      shadow_ = call == call_ ? nullptr : std::make_unique<PinnedCall>(op_, std::move(call), mesh_);
    }
  }
  return *shadow_ ? **shadow_ : *this;
}

}  // namespace shardcheck
