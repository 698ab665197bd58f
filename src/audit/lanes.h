#pragma once

#include "audit/subject.h"

namespace shardcheck::audit {

/// An operator that keeps its plain kernel, as the reference, and is distributed by the subject.
class Lane : public Operator {
 public:
  Lane(const Operator& op, Subject& subject) : op_(op), subject_(subject) {}

  const Schema& schema() const override { return op_.schema(); }
  std::shared_ptr<Kernel> bind(const Call& call) const override { return op_.bind(call); }
  bool specifies_values(const Call& call, size_t output) const override {
    return op_.specifies_values(call, output);
  }
  std::optional<int64_t> tie_dim(const Call& call, size_t output) const override {
    return op_.tie_dim(call, output);
  }
  Trace trace(const Call& call, TensorList inputs, TensorList results) const override {
    return op_.trace(call, inputs, results);
  }
  std::unique_ptr<MeshKernel> distribute(const Distribution& distribution) const final;

 protected:
  Subject& subject() const { return subject_; }

  /// A lane of type `Same` on the operator's shadow, if it has one.
  template <class Same, class... Rest>
  std::shared_ptr<const Operator> on_shadow(const std::shared_ptr<ShadowLog>& log,
                                            Rest... rest) const {
    std::shared_ptr<const Operator> shadow = op_.shadow(log);
    if (!shadow) return nullptr;
    const auto lane = std::make_shared<Same>(*shadow, subject_, std::move(rest)...);
    lane->owned_op_ = std::move(shadow);
    return lane;
  }

 private:
  virtual std::unique_ptr<MeshKernel> kernel_for(const Distribution& distribution) const = 0;

  const Operator& op_;
  std::shared_ptr<const Operator> owned_op_;
  Subject& subject_;
};

/// Runs the plain kernel on each rank, with the arguments that the subject gives that rank.
class RuleLane final : public Lane {
 public:
  RuleLane(const Operator& op, Subject& subject, bool rewrites_arguments)
      : Lane(op, subject), rewrites_arguments_(rewrites_arguments) {}

  std::shared_ptr<const Operator> shadow(const std::shared_ptr<ShadowLog>& log) const override;

 private:
  std::unique_ptr<MeshKernel> kernel_for(const Distribution& distribution) const override;

  bool rewrites_arguments_;
};

/// What an exception from the subject means. It may refuse what it does not claim.
enum class Raising : uint8_t { Declines, Refutes };

/// Runs the subject itself.
class DispatchLane final : public Lane {
 public:
  DispatchLane(const Operator& op, Subject& subject, Context context, Raising raising,
               Ranks ranks = Ranks::Threads)
      : Lane(op, subject), context_(std::move(context)), raising_(raising), ranks_(ranks) {}

  std::shared_ptr<const Operator> shadow(const std::shared_ptr<ShadowLog>& log) const override;

 private:
  std::unique_ptr<MeshKernel> kernel_for(const Distribution& distribution) const override;

  Context context_;
  Raising raising_;
  Ranks ranks_;
};

}  // namespace shardcheck::audit
