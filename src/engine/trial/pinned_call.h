#pragma once

#include <memory>
#include <optional>

#include "engine/settings.h"
#include "op/operator.h"

namespace shardcheck {

/// A pinned call on its mesh, ready to run.
class PinnedCall {
 public:
  PinnedCall(const Operator& op, Call call, const Mesh& mesh, const Tolerance& tolerance = {});

  const Operator& op() const { return op_; }
  const Call& call() const { return call_; }
  const Mesh& mesh() const { return mesh_; }
  const Tolerance& tolerance() const { return tolerance_; }

  /// Sets `results` to those of the full call.
  Status run(TensorList inputs, Tensors& results);
  MeshKernel distribute(const Rule& rule, TensorList results) const;

  /// The layout by which `input` is handed out. It lacks the shards that a rewrite cuts itself.
  Layout handed_layout(const Rule& rule, size_t input) const;

  /// Whether the operator defines the values of `output`. Known once the full call has run.
  bool specifies(size_t output) const { return output >= specified_.size() || specified_[output]; }
  /// Whether every specified value is finite. Otherwise the results say nothing about a rule.
  bool are_finite(TensorList results) const;

  /// The trace of the first run that it is asked about.
  const Trace& trace(TensorList inputs, TensorList results);

  // The rest need the trace.

  /// Whether the kernel is one operator, whose decisions are made on its exact inputs.
  bool is_single_step() const;
  /// Whether rounding can flip a decision that chooses a shape or a branch.
  bool may_divert() const { return may_divert_; }
  /// The float and complex dtypes that the call is known to work in.
  const std::vector<DType>& inexact_dtypes() const { return inexact_dtypes_; }

  /// What runs the call on inputs in double precision: the operator's own shadow, or else the same
  /// call in float64, which may be this one.
  PinnedCall& shadow();
  /// Null unless `shadow` is the operator's own, which follows the real run's path.
  ShadowLog* shadow_log() const { return log_.get(); }

 private:
  const Operator& op_;
  Call call_;
  Mesh mesh_;
  Tolerance tolerance_;
  std::shared_ptr<Kernel> kernel_;
  std::vector<bool> specified_;
  std::optional<Trace> trace_;
  bool may_divert_ = false;
  std::vector<DType> inexact_dtypes_;
  std::shared_ptr<ShadowLog> log_;
  std::shared_ptr<const Operator> shadow_op_;
  std::optional<std::unique_ptr<PinnedCall>> shadow_;
};

/// The double-precision dtype for an inexact one; any other stays.
constexpr DType widen(DType dtype) {
  if (is_complex(dtype)) return DType::Complex128;
  return is_float(dtype) ? DType::Float64 : dtype;
}

}  // namespace shardcheck
