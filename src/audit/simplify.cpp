#include "audit/simplify.h"

#include <algorithm>

#include "audit/distributed.h"
#include "audit/findings.h"
#include "audit/programs.h"
#include "engine/check.h"
#include "search/explain.h"
#include "search/minimise.h"

namespace shardcheck::audit {
namespace {

constexpr int kRuleTrialsOfAStep = 64;
constexpr TraitTable::Detail kAllNeeds = {.most_traits = SIZE_MAX};

/// All but those that say that something is plain: float32, or a vector.
Traits untested_traits(const Vocabulary& vocabulary, const Case& placed) {
  Case unusual = placed;
  for (TensorSpec* tensor : unusual.call.tensors()) {
    if (tensor->dtype == DType::Float32) tensor->dtype = DType::Int64;
    if (tensor->shape.size() <= 1) tensor->shape.push_back(1);
  }
  return vocabulary.traits_of(placed) & vocabulary.traits_of(unusual);
}

class Simplifier {
 public:
  Simplifier(const Auditor& auditor, const Vocabulary& vocabulary, Suspect suspect)
      : auditor_(auditor),
        vocabulary_(vocabulary),
        best_(std::move(suspect)),
        placed_(origin_of(best_.counterexample)) {
    placed_.program = best_.context.program;
  }

  Simplified run() && {
    // A plainer call may need fewer steps, and what it needs shows best once it is plain.
    if (is_program()) {
      simplify(kProgram | kAxes | kPlacements | kArguments | kDTypes | kDims, false);
      if (single_call_) return Simplifier(auditor_, vocabulary_, std::move(*single_call_)).run();
    }
    simplify(kProgram | kAxes, /*tells_needs=*/true);
    // Under a rule, other placements would be another rule's fault.
    if (best_.under == Suspect::Under::Dispatch) simplify(kPlacements, is_program());
    // The earlier call would have to change too.
    if (!placed_.program.earlier) {
      simplify(kArguments | kDTypes, true);
      simplify(kDims, false);
    }
    return {std::move(best_), needs(), untested_traits(vocabulary_, placed_)};
  }

 private:
  bool is_program() const { return !placed_.program.shows.empty(); }

  void simplify(Aspects aspects, bool tells_needs) {
    const auto still_fails = [&](const Case& plainer) {
      if (!suits(plainer.call, plainer.inputs)) return false;
      const Verdict verdict = attempt(plainer);
      const bool keeps_axes = plainer.mesh.axes() == placed_.mesh.axes();
      if (tells_needs &&
          (verdict == Verdict::Holds || (verdict != Verdict::Refuted && !keeps_axes))) {
        losses_.push_back(vocabulary_.traits_of(placed_) - vocabulary_.traits_of(plainer));
      }
      return verdict == Verdict::Refuted;
    };
    minimise(placed_, auditor_.schema(), still_fails, {.aspects = aspects, .retries = false});
  }

  /// The fewest and broadest traits of which each step that cured the failure took one away.
  Traits needs() const {
    const Traits own = vocabulary_.traits_of(placed_);
    TraitTable table(vocabulary_);
    Bits fails;
    Bits passes;
    const auto add_row = [&](const Traits& traits, bool is_failing) {
      table.add_row(traits);
      fails.push_back(is_failing);
      passes.push_back(!is_failing);
    };
    add_row(own, true);
    for (const Traits& lost : losses_) add_row(own - lost, false);
    return as_traits(table.explain(fails, passes, own, kAllNeeds), vocabulary_);
  }

  /// Moves on to `placed` if it fails as the suspect does. `Holds` says that this fault is gone.
  Verdict attempt(const Case& placed) {
    Context context = best_.context;
    context.program = placed.program;
    Judgement judgement = rerun(placed, context);
    if (!judgement.counterexample) return judgement.verdict;
    const FaultClass was = class_of(best_.counterexample);
    const FaultClass is = class_of(*judgement.counterexample);
    if (is_misuse(auditor_, *judgement.counterexample, context)) return Verdict::Inconclusive;
    if (is_program() && fails_alone(auditor_, *judgement.counterexample)) {
      if (placed.program == placed_.program) return Verdict::Inconclusive;
      // The step only led the way to a call that is wrong by itself.
      single_call_ = suspect_in(auditor_.dispatch(placed, {}, kScreeningTrials), best_.under, {});
      return Verdict::Inconclusive;
    }
    if (is_program() && !is_call_to_blame(auditor_, *judgement.counterexample, context))
      return Verdict::Inconclusive;
    if (is > was || (is == FaultClass::Raises) != best_.raises()) return Verdict::Holds;
    best_.counterexample = std::move(*judgement.counterexample);
    best_.context = std::move(context);
    placed_ = placed;
    return Verdict::Refuted;
  }

  Judgement rerun(const Case& placed, const Context& context) const {
    if (best_.under == Suspect::Under::Rule) {
      const Answer answer = auditor_.system.ask(placed);
      if (!answer.claims(placed.inputs)) return {};
      return Distributed(auditor_, ByRule{answer.rewrites_arguments})
          .judge(placed.call, placed.mesh, {&answer.rule, 1}, kRuleTrialsOfAStep)[0];
    }
    if (!best_.raises())
      return auditor_.dispatch(placed, context, std::max(2 * best_.trials, kDispatchTrials));
    auto broken = auditor_.broken_rules(placed.call, placed.mesh);
    return broken ? Judgement{.counterexample = std::move(broken->counterexample)} : Judgement();
  }

  const Auditor& auditor_;
  const Vocabulary& vocabulary_;
  Suspect best_;
  Case placed_;
  std::optional<Suspect> single_call_;
  /// What each step that cured the failure took away.
  std::vector<Traits> losses_;
};

}  // namespace

std::optional<Simplified> simplify(const Auditor& auditor, const Vocabulary& vocabulary,
                                   Suspect suspect) {
  if (suspect.under == Suspect::Under::Rule) {
    Counterexample& example = suspect.counterexample;
    const Answer answer = auditor.system.ask(case_of(example));
    if (!answer.claims(example.rule.inputs)) return std::nullopt;
    example.rule = answer.rule;
    auto claimed =
        replay(Distributed(auditor, ByRule{answer.rewrites_arguments}), example).counterexample;
    if (!claimed) return std::nullopt;
    claimed->origin = example.origin;
    example = std::move(*claimed);
  }
  return Simplifier(auditor, vocabulary, std::move(suspect)).run();
}

}  // namespace shardcheck::audit
