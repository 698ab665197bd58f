#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "mesh/rule.h"
#include "op/call.h"
#include "op/draw.h"
#include "op/kernel.h"
#include "op/schema.h"
#include "op/trace.h"

namespace shardcheck {

/// What it takes to run a call on a mesh. The references last only as long as `distribute`.
struct Distribution {
  const Call& call;
  const Mesh& mesh;
  /// In discovery one run serves many output layouts. The outputs are then left open, but for the
  /// first one's shards where `has_output_sizes` says that they matter.
  const Rule& rule;
  /// The full results of one trial, for their shapes and dtypes. `localize` can do without.
  TensorList results;
  /// The kernel of the full call.
  std::shared_ptr<Kernel> kernel;
};

/// Input placements on one mesh axis that a named rewrite is meant for.
struct Scheme {
  std::string rewrite;
  std::vector<Placement> inputs;
};

/// A request for the calls that stand for an open operator.
struct Sampling {
  uint64_t seed = 0;
  int count = 0;
  /// Empty means every dtype.
  std::vector<DType> dtypes;
};

/// Expressions of the rule language that make sense for few operators, such as those about the
/// windows of a convolution. `d` is the dimension that a rule shards.
struct Hints {
  struct Condition {
    std::string text;
    /// About 1. Of two guards that fit equally well, inference takes the cheaper.
    double cost = 1;
  };

  std::vector<Condition> conditions;
  /// Where dimension `d` may end up in another tensor: "squeezed(d)".
  std::vector<std::string> dims;
};

/// All that the engine knows of an operator. Every call passed in or out is bound.
class Operator {
 public:
  virtual ~Operator() = default;

  virtual const Schema& schema() const = 0;
  const std::string& name() const { return schema().name; }

  virtual std::shared_ptr<Kernel> bind(const Call& call) const = 0;

  /// A call that the kernel probably accepts, or nothing if this draw gave none.
  virtual std::optional<Call> generate(Draw& /*draw*/) const { return std::nullopt; }
  /// For an operator without a generator: distinct calls that the kernel has accepted, chosen
  /// together so that few of them cover much. The plainest come first.
  virtual std::vector<Call> sample(const Sampling& /*sampling*/) const { return {}; }

  /// Whether the kernel rejects every invalid call, so that a search may try anything on it.
  virtual bool checks_everything() const { return false; }

  /// By default each rank runs the kernel alone, on its local call. Rewrites and mesh operators
  /// replace that.
  virtual MeshKernel distribute(const Distribution& distribution) const;
  /// The call as `rank` makes it, with local sizes for global ones. Nothing if it is the full call.
  virtual std::optional<Call> localize(const Distribution& /*distribution*/, int /*rank*/) const {
    return std::nullopt;
  }
  /// Whether an argument spells out the first result's shape, as those of `view` and `expand` do. A
  /// rank's call then depends on how that result is sharded.
  virtual bool has_output_sizes(const Call& /*call*/, TensorList /*results*/) const {
    return false;
  }

  /// The steps of the run that gave `results` for `inputs`. By default the call is the one step.
  virtual Trace trace(const Call& call, TensorList inputs, TensorList results) const;
  /// An operator that is bound to the same calls, but is given their floats in double precision.
  /// It keeps to the path that the call's own dtypes take, rounds nothing to them, and writes to
  /// `log`. If this is null, the judge has to trust the call with its dtypes made float64.
  virtual std::shared_ptr<const Operator> shadow(const std::shared_ptr<ShadowLog>& /*log*/) const {
    return nullptr;
  }

  /// Whether it is a whole model, with hundreds of steps, weights and outputs. An element's
  /// rounding error then follows the size of its tensor, and a counterexample lists every wrong
  /// output.
  virtual bool is_model() const { return false; }
  /// Sets the full inputs of a trial, if the engine's own values would not suit the operator.
  virtual bool draw_values(int64_t /*attempt*/, Random& /*random*/, Tensors& /*inputs*/) const {
    return false;
  }

  /// The names that a rule may give after `with`.
  virtual std::vector<std::string> rewrites() const { return {}; }
  /// What `discover --rewrites` tries.
  virtual std::vector<Scheme> schemes(const Call& /*call*/) const { return {}; }
  /// How many dimensions an input has for a rewrite that sees it in another shape, such as a packed
  /// table. Each rank is then handed the whole tensor, and the rewrite cuts it.
  virtual std::optional<int> logical_ndim(const Call& /*call*/, const std::string& /*rewrite*/,
                                          size_t /*input*/) const {
    return std::nullopt;
  }

  /// False for a random or uninitialised output, which is judged on shape and dtype alone.
  virtual bool specifies_values(const Call& /*call*/, size_t /*output*/) const { return true; }
  /// The dimension of the first input that an output indexes, if the operator may break ties
  /// either way. Indices that select equal values then count as equal.
  virtual std::optional<int64_t> tie_dim(const Call& /*call*/, size_t /*output*/) const {
    return std::nullopt;
  }
  /// What general rules may say of this operator, beside what they may say of any.
  virtual Hints hints() const { return {}; }
};

/// The mesh kernel in which rank r runs `kernels[r]` on its own inputs.
MeshKernel run_separately(std::vector<std::shared_ptr<Kernel>> kernels);

}  // namespace shardcheck
