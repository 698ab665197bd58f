#pragma once

#include <memory>
#include <optional>

#include "op/operator.h"

namespace shardcheck {

/// A pinned call on its mesh, ready to run.
class Subject {
 public:
  Subject(const Operator& op, Call call, const Mesh& mesh);

  const Operator& op() const { return op_; }
  const Call& call() const { return call_; }
  const Mesh& mesh() const { return mesh_; }

  /// Sets `results` to those of the full call.
  Status run(TensorList inputs, Tensors& results);
  std::unique_ptr<MeshKernel> distribute(const Rule& rule, TensorList results) const;

  /// The layout by which `input` is handed out. It lacks the shards that a rewrite cuts itself.
  Layout handed_layout(const Rule& rule, size_t input) const;

  /// Whether the operator defines the values of `output`. Known once the full call has run.
  bool specifies(size_t output) const { return output >= specified_.size() || specified_[output]; }
  /// Whether every specified value is finite. Otherwise the results say nothing about a rule.
  bool are_finite(TensorList results) const;

  /// The same call with its floats in double precision. It is this one, if they already are.
  Subject& widened();

 private:
  const Operator& op_;
  Call call_;
  Mesh mesh_;
  std::shared_ptr<Kernel> kernel_;
  std::vector<bool> specified_;
  std::optional<std::unique_ptr<Subject>> wide_;
};

/// The double-precision dtype for an inexact one; any other stays.
constexpr DType widen(DType dtype) {
  if (is_complex(dtype)) return DType::Complex128;
  return is_float(dtype) ? DType::Float64 : dtype;
}

}  // namespace shardcheck
