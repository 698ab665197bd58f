#pragma once

#include "audit/auditor.h"

namespace shardcheck::audit {

/// An operator that keeps its plain kernel, as the reference, and is distributed by the system.
class Distributed : public Operator {
 public:
  explicit Distributed(const Auditor& auditor) : auditor_(auditor), op_(&auditor.op) {}

  /// `check` with that many trials. A rule that does not suit the call's outputs is an error, since
  /// it came from the system and not from the user.
  std::vector<Judgement> judge(const Call& call, const Mesh& mesh, std::span<const Rule> rules,
                               int trials) const;
  /// The same for outputs that the system labels.
  Judgement judge(const Case& placed, int trials) const;

  const Schema& schema() const override { return op_->schema(); }
  std::shared_ptr<Kernel> bind(const Call& call) const override { return op_->bind(call); }
  bool specifies_values(const Call& call, size_t output) const override {
    return op_->specifies_values(call, output);
  }
  std::optional<int64_t> tie_dim(const Call& call, size_t output) const override {
    return op_->tie_dim(call, output);
  }
  Trace trace(const Call& call, TensorList inputs, TensorList results) const override {
    return op_->trace(call, inputs, results);
  }
  std::unique_ptr<MeshKernel> distribute(const Distribution& distribution) const final;

 protected:
  System& system() const { return auditor_.system; }

  /// `copy` of this one with the operator's shadow for its kernel; null if that has none.
  static std::shared_ptr<const Operator> on_shadow(std::shared_ptr<Distributed> copy,
                                                   const std::shared_ptr<ShadowLog>& log);

 private:
  virtual std::unique_ptr<MeshKernel> kernel_for(const Case& placed,
                                                 const Distribution& distribution) const = 0;

  const Auditor& auditor_;
  const Operator* op_;
  std::shared_ptr<const Operator> shadow_;
};

/// Runs the plain kernel on each rank, with the arguments that the system gives that rank.
class ByRule final : public Distributed {
 public:
  ByRule(const Auditor& auditor, bool rewrites_arguments)
      : Distributed(auditor), rewrites_arguments_(rewrites_arguments) {}

  std::shared_ptr<const Operator> shadow(const std::shared_ptr<ShadowLog>& log) const override;

 private:
  std::unique_ptr<MeshKernel> kernel_for(const Case& placed,
                                         const Distribution& distribution) const override;

  bool rewrites_arguments_;
};

/// What an exception from the system means. It may refuse what it does not claim.
enum class Raising : uint8_t { Declines, Refutes };

/// Runs the system itself.
class ByDispatch final : public Distributed {
 public:
  ByDispatch(const Auditor& auditor, Context context, Raising raising, Ranks ranks = Ranks::Threads)
      : Distributed(auditor), context_(std::move(context)), raising_(raising), ranks_(ranks) {}

  std::shared_ptr<const Operator> shadow(const std::shared_ptr<ShadowLog>& log) const override;

 private:
  std::unique_ptr<MeshKernel> kernel_for(const Case& placed,
                                         const Distribution& distribution) const override;

  Context context_;
  Raising raising_;
  Ranks ranks_;
};

}  // namespace shardcheck::audit
