#pragma once

#include <variant>

#include "audit/auditor.h"

namespace shardcheck::audit {

/// Runs the plain kernel on each rank, with the arguments that the system gives that rank.
struct ByRule {
  bool rewrites_arguments = false;
};

/// Runs the system itself.
struct ByDispatch {
  Context context;
  /// Otherwise an exception shows nothing, since the system may refuse what it does not claim.
  bool raising_refutes = false;
  Ranks ranks = Ranks::Threads;
};

/// An operator that is distributed by the system. Its plain kernel is the reference, or else the
/// program around it on plain tensors.
class Distributed final : public Operator {
 public:
  Distributed(const Auditor& auditor, std::variant<ByRule, ByDispatch> how)
      : auditor_(auditor), op_(&auditor.op), how_(std::move(how)) {}

  /// `check` with that many trials. A rule that does not suit the call's outputs is an error, since
  /// it came from the system and not from the user.
  std::vector<Judgement> judge(const Call& call, const Mesh& mesh, std::span<const Rule> rules,
                               int trials) const;
  /// The same for outputs that the system labels.
  Judgement judge(const Case& placed, int trials) const;

  const Schema& schema() const override { return op_->schema(); }
  std::shared_ptr<Kernel> bind(const Call& call) const override;
  bool specifies_values(const Call& call, size_t output) const override {
    return program_context() != nullptr || op_->specifies_values(call, output);
  }
  std::optional<int64_t> tie_dim(const Call& call, size_t output) const override {
    return program_context() != nullptr ? std::nullopt : op_->tie_dim(call, output);
  }
  Trace trace(const Call& call, TensorList inputs, TensorList results) const override;
  MeshKernel distribute(const Distribution& distribution) const override;
  std::shared_ptr<const Operator> shadow(const std::shared_ptr<ShadowLog>& log) const override;

 private:
  /// Null unless the outputs are those that a program shows.
  const Context* program_context() const;

  const Auditor& auditor_;
  /// The auditor's operator, or else `shadow_`.
  const Operator* op_;
  std::shared_ptr<const Operator> shadow_;
  std::variant<ByRule, ByDispatch> how_;
};

}  // namespace shardcheck::audit
