#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/verdict.h"
#include "op/operator.h"
#include "report/faults.h"
#include "search/case.h"

namespace shardcheck::audit {

/// Roughly how many milliseconds each step takes. Budgets are kept in these, and not by the clock,
/// so that a seed always gives the same report.
struct Prices {
  /// `ask` on one mesh axis costs `query + query_per_input * inputs`, and each further axis
  /// multiplies that by `axis_factor`.
  double query = 0;
  double query_per_input = 0;
  double axis_factor = 1;
  /// On each rank, `dispatch` costs a query, `dispatch` once, and `trial` for each run.
  double dispatch = 0;
  double trial = 0;
};

/// What a system can do for one operator, and at what cost.
struct Abilities {
  enum class Rules : uint8_t {
    /// It cannot say what it would do, so it can only be run.
    Hidden,
    /// `table` lists all its rules for one mesh axis.
    Listed,
    /// `ask` answers for any placements. `table` may list some rules.
    Computed,
    /// It finds a rule by trying placements on the operator's parts. That is slow, a run tries
    /// many, and `ask` refuses inputs that would have to move.
    Derived,
  };

  /// Why the operator cannot be audited; empty if it can.
  std::string obstacle;
  Rules rules = Rules::Hidden;
  Prices prices;
  /// The system's name for a state that it must be in to apply the operator's own rules, if any.
  std::string mode;
  /// Identifies the code behind the operator, if all of it is the system's own. Otherwise it is
  /// empty, and the rules are a user's.
  std::string digest;
  /// The meshes to draw from, if the usual ones would not do.
  std::vector<Mesh> meshes;
  /// For an operator that does nothing but lay tensors out: on how many of its first calls every
  /// combination of the rows of `table` is run.
  int swept_calls = 0;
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

/// A step that suits a placed call.
struct Offer {
  /// In the order in which a program has them.
  enum class Stage : uint8_t {
    /// It sets the scene for all that follows, as another kind of mesh does.
    Setting,
    /// It makes one input of the call.
    Before,
    /// It goes on with a result.
    After,
    /// It decides what becomes of the whole, as a backward pass does.
    Ending,
  };

  Program::Step step;
  Stage stage = Stage::After;
};

/// The state of the system when a call is made.
struct Context {
  /// How much of a program runs. The parts tell whether a failure is the call's doing.
  enum class Part : uint8_t {
    Whole,
    /// The call's inputs stand for its results.
    WithoutCall,
    /// The steps after the call get fresh copies of its results, which owe it only their layouts.
    OnCopies,
  };

  /// `Abilities::mode`, or empty.
  std::string mode;
  /// Without an earlier call, the system's caches are empty.
  Program program;
  Part part = Part::Whole;
  /// Whether the system then gathers each output, so that every rank has it whole.
  bool gathers = false;
  /// Set if the run is a shadow, as `Operator::shadow` describes.
  std::shared_ptr<ShadowLog> shadow;
};

/// What a system can tell people of a counterexample.
struct Account {
  /// A file that shows the fault with nothing but the system.
  std::string script;
  /// Its own function that decides on the call: "mm_strategy, _ops/_matrix_ops.py:80".
  std::string decider;
  /// How many things about the operator and the program's steps ordinary training would not meet.
  int oddities = 0;

  /// For a program: its lines, how it goes wrong, and a clause for each step.
  std::vector<std::string> lines;
  std::optional<FaultClass> fault;
  std::vector<std::string> clauses;
};

enum class Ranks : uint8_t { Threads, Processes };

/// A system that distributes operators, as it handles one of them. Each case has its placements.
/// Only the pure methods are needed of one whose rules are hidden.
class System {
 public:
  virtual ~System() = default;

  virtual const Abilities& abilities() const = 0;
  /// Whether the system takes the call as it is written, with no tensor made up for a number.
  virtual bool takes_as_written(const Call& /*call*/) { return true; }
  /// Whether a call, which has its values, has one right result that the system owes.
  virtual bool is_defined(const Call& /*call*/) { return true; }

  /// The rules that are registered as a list, each for one mesh axis. They overstate: only `ask` is
  /// binding.
  virtual std::vector<Rule> table(const Call& /*call*/) { return {}; }
  virtual Answer ask(const Case& /*placed*/) { return {Answer::Kind::Opaque}; }
  /// What each rank runs under an answer that rewrites arguments; nothing if there is no answer.
  virtual std::vector<std::shared_ptr<Kernel>> local_kernels(const Case& /*placed*/) { return {}; }
  /// Whether it caches its answers to both calls under one key, although they differ.
  virtual bool shares_cache_key(const Case& /*placed*/, const Call& /*other*/) { return false; }

  /// The steps that programs around the call may have; nothing if it would run none, not even one
  /// without steps.
  virtual std::optional<std::vector<Offer>> steps(const Case& /*placed*/) { return std::nullopt; }
  /// Throws an InputError unless these steps, which a user has given, suit the call.
  virtual void check_steps(const Call& /*call*/, const std::vector<Program::Step>& /*steps*/) {}
  /// The context's program on plain tensors, which gives what the program shows.
  virtual std::shared_ptr<Kernel> reference(const Call& /*call*/, const Context& /*context*/) {
    return nullptr;
  }

  /// The system itself, which labels its outputs. Any exception ends a run as `Raised`.
  virtual MeshKernel dispatch(const Case& placed, const Context& context, Ranks ranks) = 0;
  virtual Account account_of(const Counterexample& example, const Context& context) = 0;
};

}  // namespace shardcheck::audit
