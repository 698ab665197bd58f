#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/verdict.h"
#include "op/operator.h"

namespace shardcheck::audit {

/// One layout for each tensor input.
using Inputs = std::vector<Layout>;

/// A bound call whose tensors lie on a mesh.
struct Placed {
  Call call;
  Mesh mesh;
  Inputs inputs;
};

/// Where an operator's rules come from.
enum class Source : uint8_t {
  None,
  /// A table of rules for one mesh axis, which is cheap to read.
  Table,
  /// Code that answers for the placements at hand.
  Function,
  /// Tracing the operator's decomposition. Asked about inputs that it would move, it refuses.
  Decomposition,
  /// The operator bypasses the rules, so it can only be run.
  Handler,
  /// A user has registered rules, but the system prefers its own.
  Ignored,
};

/// What the system would do with a placed call.
struct Answer {
  enum class Kind : uint8_t {
    /// It applies `rule`, after moving the inputs to the rule's layouts.
    Rule,
    /// It accepts the inputs, but only a run shows what it does with them, as with masked indices.
    Opaque,
    Refused,
    /// The code of the operator's rules raised an error.
    Broken,
  };

  Kind kind = Kind::Refused;
  Rule rule;
  /// Whether the ranks get other arguments than the call's own, such as local sizes.
  bool rewrites_arguments = false;
  std::string message;

  bool claims(const Inputs& inputs) const { return kind == Kind::Rule && rule.inputs == inputs; }
};

/// The state of the system when a call is made.
struct Context {
  bool inference_mode = false;
  /// A call that is made first, on the same tensors. Otherwise the system's caches are empty.
  std::optional<Call> after;
  /// Whether the system then gathers each output, so that every rank has it whole.
  bool gathers = false;
  /// Set if the run is a shadow, as `Operator::shadow` describes.
  std::shared_ptr<ShadowLog> shadow;
};

enum class Ranks : uint8_t { Threads, Processes };

/// One operator as the audited system, such as DTensor, handles it.
class Subject {
 public:
  virtual ~Subject() = default;

  /// Set once a kernel has crashed the process. Empty tensors are the usual cause, so the lanes
  /// then decline whatever would give a rank one.
  bool avoids_empty_shards = false;

  virtual Source source() const = 0;
  /// Whether the operator reaches the system whole only in inference mode.
  virtual bool composite() const = 0;
  /// Identifies the code behind the operator, if all of it is the system's own. Otherwise it is
  /// empty, and the rules are a user's.
  virtual std::string stock_digest() const = 0;
  /// Whether the system takes the call as it is written, with no tensor made up for a number.
  virtual bool is_natural(const Call& call) = 0;

  /// The rules that are registered as a list, each for one mesh axis: all those of a
  /// `Source::Table`. They overstate: only `ask` is binding.
  virtual std::vector<Rule> table(const Call& call) = 0;
  virtual Answer ask(const Placed& placed) = 0;
  /// What each rank runs under an answer that rewrites arguments; nothing if there is no answer.
  virtual std::vector<std::shared_ptr<Kernel>> local_kernels(const Placed& placed) = 0;
  /// Whether the system caches its answers to both calls under one key, although they differ.
  virtual bool confuses(const Placed& placed, const Call& other) = 0;

  /// The system itself, which labels its outputs. Any exception ends a run as `Raised`.
  virtual std::unique_ptr<MeshKernel> dispatch(const Placed& placed, const Context& context,
                                               Ranks ranks) = 0;
  /// A program that shows the counterexample with nothing but the system.
  virtual std::string script(const Counterexample& counterexample, const Context& context) = 0;
};

}  // namespace shardcheck::audit
