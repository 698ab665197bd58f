#include "engine/trial/subject.h"

#include "mesh/decompose.h"

namespace shardcheck {

Subject::Subject(const Operator& op, Call call, const Mesh& mesh)
    : op_(op), call_(std::move(call)), mesh_(mesh), kernel_(op.bind(call_)) {}

Status Subject::run(TensorList inputs, Tensors& results) {
  results.clear();
  Status status = kernel_->run(inputs, results);
  while (status && specified_.size() < results.size()) {
    specified_.push_back(op_.specifies_values(call_, specified_.size()));
  }
  return status;
}

std::unique_ptr<MeshKernel> Subject::distribute(const Rule& rule, TensorList results) const {
  return op_.distribute({call_, mesh_, rule, results, kernel_});
}

Layout Subject::handed_layout(const Rule& rule, size_t input) const {
  const bool rewrite_cuts = !rule.rewrite.empty() && op_.logical_ndim(call_, rule.rewrite, input);
  return rewrite_cuts ? without(Placement::Kind::Shard, rule.inputs[input]) : rule.inputs[input];
}

bool Subject::are_finite(TensorList results) const {
  for (size_t output = 0; output < results.size(); ++output) {
    if (specifies(output) && !is_finite(results[output])) return false;
  }
  return true;
}

Subject& Subject::widened() {
  if (!wide_) {
    Call call = call_;
    for (Argument& arg : call.args) {
      for_each_leaf(arg.value, [](Value& leaf) {
        if (leaf.is<DType>()) leaf = widen(leaf.as<DType>());
        if (!leaf.is<TensorSpec>()) return;
        auto& spec = leaf.as<TensorSpec>();
        spec.dtype = widen(spec.dtype);
        if (spec.values) spec.values = spec.values->to(spec.dtype);
      });
    }
    wide_ = call == call_ ? nullptr : std::make_unique<Subject>(op_, std::move(call), mesh_);
  }
  return *wide_ ? **wide_ : *this;
}

}  // namespace shardcheck
