#include "audit/findings.h"

#include <algorithm>
#include <functional>
#include <map>

#include "audit/experiments.h"
#include "audit/lanes.h"
#include "base/text.h"
#include "engine/check.h"
#include "engine/shrink.h"
#include "op/binding.h"
#include "report/audit_summary.h"
#include "report/json.h"

namespace shardcheck::audit {
namespace {

/// Each smaller call costs a query or a dispatch with cold caches, a hundred times a trial.
constexpr int kRuleShrinks = 300;
constexpr int kDispatchShrinks = 40;

Placed placed_in(const Counterexample& example) {
  return {example.call, example.mesh, example.rule.inputs};
}

/// An exception is a fault only where the claimed rule, or the code behind it, raised before.
DispatchLane dispatch_for(const Operator& op, Subject& subject, const Counterexample& example,
                          const Context& context, Ranks ranks = Ranks::Threads) {
  const Raising raising = example.reason == Reason::Error ? Raising::Refutes : Raising::Declines;
  return {op, subject, context, raising, ranks};
}

std::optional<Counterexample> reproduce(const Operator& op, Subject& subject,
                                        const Counterexample& example, const Context& context) {
  auto real = replay(dispatch_for(op, subject, example, context), example).counterexample;
  if (!real || real->reason == Reason::Error) return real;
  // A misshapen shard may do no harm, so the result that a user would gather must be wrong too.
  Context gathering = context;
  gathering.gathers = true;
  const DispatchLane lane(op, subject, gathering, Raising::Refutes);
  if (replay(lane, example).counterexample) return real;
  if (real->reason == Reason::Values || !example.origin) return std::nullopt;
  // These values may hide the harm, as when the one rank that is read has the maximum.
  const Rule inputs{.inputs = example.rule.inputs};
  const auto harmful = judge(lane, *example.origin, example.mesh, {&inputs, 1},
                             {.tolerance = example.tolerance}, kScreeningTrials)
                           .front()
                           .counterexample;
  if (!harmful) return std::nullopt;
  return replay(dispatch_for(op, subject, example, context), *harmful).counterexample;
}

/// Shrinks the call too, if the treatment allows, but never into another fault or a misuse.
Counterexample shrunk(const Lane& lane, const Counterexample& example, const Treatment& treatment,
                      const std::function<bool(const Placed&, const Rule&)>& is_claimed,
                      int budget) {
  const bool had_empty_shard = has_empty_shard(placed_in(example));
  std::map<std::string, bool> answers;
  const auto allowed = [&](const Call& call, const Mesh& mesh, const Rule& rule) {
    const Placed placed{call, mesh, rule.inputs};
    const auto [answer, is_new] = answers.try_emplace(to_string(call) + to_string(mesh));
    if (is_new) {
      answer->second = has_facts(facts_of(lane.schema(), placed), treatment.condition) &&
                       (had_empty_shard || !has_empty_shard(placed)) && is_claimed(placed, rule);
    }
    return answer->second;
  };
  const Counterexample smaller = shrink(lane, example, {treatment.open, allowed, budget});
  return resizes_destination(lane.schema(), smaller) ? shrink(lane, example, {false, {}, budget})
                                                     : smaller;
}

bool has_non_finite_input(const Counterexample& example) {
  return std::ranges::any_of(example.locals, [](const Tensors& locals) {
    return !std::ranges::all_of(locals, is_finite);
  });
}

/// The suspect as real dispatch gives it, in the plainest context in which it does.
std::optional<Suspect> dispatched(const Operator& op, Subject& subject, const Suspect& suspect) {
  std::vector<Context> contexts = {{}};
  if (suspect.context.inference_mode) contexts.push_back({.inference_mode = true});
  if (suspect.context.after) contexts.push_back(suspect.context);
  // Outside inference mode a composite operator's parts may refuse what the whole claims.
  if (suspect.counterexample.reason == Reason::Error) contexts = {suspect.context};
  for (const Context& context : contexts) {
    if (auto example = reproduce(op, subject, suspect.counterexample, context)) {
      return Suspect{std::move(*example), Suspect::Lane::Dispatch, context};
    }
  }
  return std::nullopt;
}

/// A suspect of the rule lane shrinks there, which is far cheaper than in dispatch.
std::optional<Suspect> settled(const Operator& op, Subject& subject, Suspect suspect,
                               Treatment treatment) {
  const Suspect given = suspect;
  Counterexample& example = suspect.counterexample;
  if (suspect.lane == Suspect::Lane::Rule) {
    const RuleLane lane(op, subject, subject.ask(placed_in(example)).rewrites_arguments);
    const auto is_claimed = [&](const Placed& placed, const Rule& rule) {
      return subject.ask(placed).rule == rule;
    };
    example = shrunk(lane, example, treatment, is_claimed, kRuleShrinks);
  } else {
    const bool raised = example.reason == Reason::Error;
    const auto is_claimed = [&](const Placed& placed, const Rule&) {
      return !raised || subject.ask(placed).kind == Answer::Kind::Broken;
    };
    treatment.open = treatment.open && !suspect.context.after;
    example = shrunk(dispatch_for(op, subject, example, suspect.context), example, treatment,
                     is_claimed, kDispatchShrinks);
  }
  if (auto real = dispatched(op, subject, suspect)) return real;
  return dispatched(op, subject, given);
}

/// Without the `out=` tensors, which follow the outputs, so that sibling overloads fold.
std::string form_without_destinations(const Schema& schema, Call call, Rule rule) {
  while (call.args.size() > 1 && schema.parameters[call.args.size() - 1].keyword_only &&
         schema.parameters[call.args.size() - 1].type.mutated) {
    call.args.pop_back();
  }
  rule.inputs.resize(call.tensors().size());
  return form_of(call, rule);
}

Notes notes_on(const Context& context, const Facts& condition, const Schema& schema) {
  Notes notes;
  if (!condition.empty()) notes[kWhenNote] = join(condition, " and ");
  if (context.inference_mode) notes[kModeNote] = "inference_mode";
  if (context.after) notes[kAfterNote] = to_json(abridge(schema, *context.after));
  return notes;
}

}  // namespace

std::optional<JudgedRule> establish(const Operator& op, Subject& subject, const Suspect& suspect,
                                    const Treatment& treatment) {
  const auto real = settled(op, subject, suspect, treatment);
  if (!real) return std::nullopt;
  const Counterexample& example = real->counterexample;
  JudgedRule finding = reported({.rule = example.rule,
                                 .verdict = Verdict::Refuted,
                                 .trials = suspect.trials,
                                 .counterexample = example},
                                op.schema());
  finding.kind = fault_kind(real->context.after ? FaultClass::StaleCache : class_of(example),
                            form_without_destinations(op.schema(), example.call, example.rule));
  finding.notes = notes_on(real->context, treatment.condition, op.schema());
  finding.script = subject.script(example, real->context);
  if (treatment.confirm) {
    const Judgement again =
        replay(dispatch_for(op, subject, example, real->context, Ranks::Processes), example);
    finding.confirmed = again.verdict == Verdict::Refuted;
    if (!again.message.empty()) finding.notes["on real ranks"] = again.message;
  }
  return finding;
}

std::optional<Counterexample> as_claimed(const Operator& op, Subject& subject,
                                         Counterexample example) {
  const Answer answer = subject.ask(placed_in(example));
  if (!answer.claims(example.rule.inputs)) return std::nullopt;
  example.rule = answer.rule;
  return replay(RuleLane(op, subject, answer.rewrites_arguments), example).counterexample;
}

bool resizes_destination(const Schema& schema, const Counterexample& example) {
  size_t output = 0;
  for (const Argument& arg : example.call.args) {
    const Parameter& parameter = *schema.find(arg.name);
    if (!parameter.keyword_only || !parameter.type.mutated || !arg.value.is<TensorSpec>()) continue;
    if (output < example.expected.size() &&
        example.expected[output++].shape() != arg.value.as<TensorSpec>().shape)
      return true;
  }
  return false;
}

FaultClass class_of(const Counterexample& example) {
  if (example.reason == Reason::Error) return FaultClass::Raises;
  if (has_non_finite_input(example)) return FaultClass::NonFinite;
  return example.reason == Reason::Values ? FaultClass::Values : FaultClass::Shapes;
}

Context context_in(const Notes& notes, const Schema& schema) {
  Context context{.inference_mode = notes.contains(kModeNote)};
  if (const auto after = notes.find(kAfterNote); after != notes.end()) {
    context.after = bind_call(schema, parse_args(after->second, "the note 'after'"));
  }
  return context;
}

}  // namespace shardcheck::audit
