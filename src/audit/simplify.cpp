#include "audit/simplify.h"

#include <algorithm>
#include <functional>

#include "audit/candidates.h"
#include "audit/experiments.h"
#include "op/binding.h"

namespace shardcheck::audit {
namespace {

constexpr int kRuleTrialsOfAStep = 64;

/// Makes one thing plainer, or returns false.
using Step = std::function<bool(Placed&)>;

Step keeping_axis(int axis) {
  return [=](Placed& placed) {
    if (placed.mesh.axes() == 1) return false;
    placed.mesh = Mesh{placed.mesh.size(axis)};
    for (Layout& layout : placed.inputs) layout = {layout[axis]};
    return true;
  };
}

bool drop_strides(Placed& placed) {
  for (Layout& layout : placed.inputs) {
    for (Placement& placement : layout) placement.split_factor = 1;
  }
  return true;
}

bool use_sums(Placed& placed) {
  placed.inputs = with_sums(placed.inputs);
  return true;
}

Step replicating(size_t input) {
  return [=](Placed& placed) {
    placed.inputs[input] = replicated(placed.mesh);
    return true;
  };
}

/// Tensors and arguments of one dtype probably have to agree, so they change together.
Step retyping(DType from, DType to) {
  return [=](Placed& placed) {
    for (TensorSpec* tensor : placed.call.tensors()) {
      if (tensor->dtype == from && !tensor->values) tensor->dtype = to;
    }
    for (Argument& arg : placed.call.args) {
      if (arg.value == Value(from)) arg.value = to;
    }
    return true;
  };
}

Step defaulting(const Schema& schema, size_t position) {
  return [&schema, position](Placed& placed) {
    const Parameter& parameter = schema.parameters[position];
    const bool holds_tensor = placed.call.args[position].value.is<TensorSpec>();
    if (holds_tensor ? !parameter.type.optional
                     : !parameter.default_value || parameter.type.base == Type::Base::Tensor) {
      return false;
    }
    if (holds_tensor) {
      const auto names = placed.call.tensor_names();
      placed.inputs.erase(placed.inputs.begin() +
                          (std::ranges::find(names, parameter.name) - names.begin()));
    }
    placed.call.args.erase(placed.call.args.begin() + static_cast<std::ptrdiff_t>(position));
    placed.call = bind_call(schema, placed.call);
    return true;
  };
}

/// From the tensors with the most dimensions, unless a placement or an argument names it.
bool drop_first_dim(Placed& placed) {
  int ndim = 0;
  const auto tensors = placed.call.tensors();
  for (const TensorSpec* tensor : tensors) ndim = std::max(ndim, tensor->shape.size());
  bool possible = ndim > 1;
  for (size_t i = 0; i < tensors.size() && possible; ++i) {
    if (tensors[i]->shape.size() < ndim) continue;
    possible = !tensors[i]->values;
    tensors[i]->shape.erase(0);
    for (Placement& placement : placed.inputs[i]) {
      if (placement.is_shard() && placement.dim-- == 0) possible = false;
    }
  }
  for (Argument& arg : placed.call.args) {
    if (!arg.name.starts_with("dim")) continue;
    for_each_leaf(arg.value, [&](Value& dim) {
      if (!dim.is<int64_t>()) return;
      if (dim.as<int64_t>() == 0 || dim.as<int64_t>() == -ndim) possible = false;
      if (dim.as<int64_t>() > 0) --dim.as<int64_t>();
    });
  }
  return possible;
}

std::vector<DType> odd_dtypes(const Call& call) {
  std::vector<DType> dtypes;
  for (const TensorSpec* tensor : call.tensors()) dtypes.push_back(tensor->dtype);
  for (const Argument& arg : call.args) {
    if (arg.value.is<DType>()) dtypes.push_back(arg.value.as<DType>());
  }
  std::ranges::sort(dtypes);
  dtypes.erase(std::ranges::unique(dtypes).begin(), dtypes.end());
  std::erase(dtypes, DType::Float32);
  return dtypes;
}

/// All but those that say that something is plain: float32, a vector, or the size of the mesh.
Facts untested_facts(const Schema& schema, const Placed& placed) {
  Call unusual = placed.call;
  for (TensorSpec* tensor : unusual.tensors()) {
    if (tensor->dtype == DType::Float32) tensor->dtype = DType::Int64;
    if (tensor->shape.size() <= 1) tensor->shape.push_back(1);
  }
  Facts facts = common_facts(facts_of(schema, placed),
                             facts_of(schema, {unusual, placed.mesh, placed.inputs}));
  std::erase(facts, mesh_fact(placed.mesh));
  return facts;
}

class Simplifier {
 public:
  Simplifier(const Operator& op, Subject& subject, const Suspect& suspect, const Settings& settings)
      : op_(op),
        subject_(subject),
        settings_(settings),
        best_(suspect),
        placed_{*suspect.counterexample.origin, suspect.counterexample.mesh,
                suspect.counterexample.rule.inputs} {}

  std::optional<Simplified> run() {
    if (best_.lane == Suspect::Lane::Rule) {
      auto claimed = as_claimed(op_, subject_, best_.counterexample);
      if (!claimed) return std::nullopt;
      best_.counterexample = std::move(*claimed);
    }
    simplify_placements();
    // The call that comes before would have to follow.
    if (!best_.context.after) simplify_call();
    const Facts facts = facts_of(op_.schema(), placed_);
    std::erase_if(needs_, [&](const std::string& need) { return !has_fact(facts, need); });
    return Simplified{std::move(best_), std::move(needs_), untested_facts(op_.schema(), placed_)};
  }

 private:
  void simplify_placements() {
    bool flattened = placed_.mesh.axes() == 1;
    for (int axis = 0; !flattened && axis < placed_.mesh.axes(); ++axis) {
      flattened = take(keeping_axis(axis));
    }
    if (!flattened) needs_.push_back(mesh_fact(placed_.mesh));
    take_or_need(drop_strides);
    if (best_.lane == Suspect::Lane::Rule) return;
    for (size_t input = 0; input < placed_.inputs.size(); ++input) take(replicating(input));
    take(use_sums);
  }

  void simplify_call() {
    for (size_t position = 0; position < placed_.call.args.size(); ++position) {
      take_or_need(defaulting(op_.schema(), position));
    }
    for (const DType dtype : odd_dtypes(placed_.call)) {
      if (!take_or_need(retyping(dtype, DType::Float32)) && is_integer(dtype)) {
        take_or_need(retyping(dtype, DType::Int64));
      }
    }
    while (take(drop_first_dim)) {
    }
  }

  bool take(const Step& step) { return try_step(step).first == Verdict::Refuted; }

  /// If the failure goes away with the step, it needs the broadest fact that the step took away.
  bool take_or_need(const Step& step) {
    const auto [verdict, plainer] = try_step(step);
    if (verdict != Verdict::Holds) return verdict == Verdict::Refuted;
    const Facts kept = facts_of(op_.schema(), plainer);
    for (const std::string& fact : facts_of(op_.schema(), placed_)) {
      if (has_fact(kept, fact)) continue;
      // "self is uint8" takes the place of "self is integral".
      const std::string subject = fact.substr(0, fact.find(" is ")) + " is ";
      std::erase_if(needs_, [&](const std::string& need) { return need.starts_with(subject); });
      needs_.push_back(fact);
      break;
    }
    return false;
  }

  std::pair<Verdict, Placed> try_step(const Step& step) {
    Placed plainer = placed_;
    const bool changed =
        step(plainer) && (plainer.call != placed_.call || plainer.inputs != placed_.inputs);
    if (!changed || plainer.inputs.empty() || !suits(plainer.call, plainer.inputs))
      return {Verdict::Inconclusive, plainer};
    return {attempt(plainer), plainer};
  }

  /// Moves on to `placed` if it fails as the suspect does. `Holds` says that this fault is gone.
  Verdict attempt(const Placed& placed) {
    Judgement judgement = rerun(placed);
    if (!judgement.counterexample) return judgement.verdict;
    const FaultClass was = class_of(best_.counterexample);
    const FaultClass is = class_of(*judgement.counterexample);
    if (resizes_destination(op_.schema(), *judgement.counterexample)) return Verdict::Inconclusive;
    if (is > was || (is == FaultClass::Raises) != (was == FaultClass::Raises))
      return Verdict::Holds;
    best_.counterexample = std::move(*judgement.counterexample);
    placed_ = placed;
    return Verdict::Refuted;
  }

  Judgement rerun(const Placed& placed) {
    const bool raised = best_.counterexample.reason == Reason::Error;
    if (best_.lane == Suspect::Lane::Dispatch && !raised) {
      const int trials = std::max(2 * best_.trials, kDispatchTrials);
      return probe(op_, subject_, placed, best_.context, settings_, trials);
    }
    if (best_.lane == Suspect::Lane::Dispatch) {
      auto broken = probe_broken(op_, subject_, placed.call, placed.mesh, settings_);
      if (!broken) return {};
      return {.counterexample = std::move(broken->counterexample)};
    }
    const Answer answer = subject_.ask(placed);
    if (!answer.claims(placed.inputs)) return {};
    const RuleLane lane(op_, subject_, answer.rewrites_arguments);
    return judge(lane, placed.call, placed.mesh, {&answer.rule, 1}, settings_, kRuleTrialsOfAStep)
        .front();
  }

  const Operator& op_;
  Subject& subject_;
  const Settings& settings_;
  Suspect best_;
  Placed placed_;
  Facts needs_;
};

}  // namespace

std::optional<Simplified> simplify(const Operator& op, Subject& subject, const Suspect& suspect,
                                   const Settings& settings) {
  return Simplifier(op, subject, suspect, settings).run();
}

}  // namespace shardcheck::audit
