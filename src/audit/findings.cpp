#include "audit/findings.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <ranges>

#include "audit/distributed.h"
#include "audit/programs.h"
#include "base/text.h"
#include "engine/check.h"
#include "engine/judge/compare.h"
#include "engine/shrink.h"
#include "mesh/shares.h"
#include "op/binding.h"
#include "report/faults.h"
#include "report/json.h"
#include "search/roles.h"

namespace shardcheck::audit {
namespace {

/// Each smaller call costs a query or a dispatch with cold caches, a hundred times a trial.
constexpr int kRuleShrinks = 300;
constexpr int kDispatchShrinks = 40;

/// An exception is a fault only where the claimed rule, or the code behind it, raised before.
Distributed dispatch_for(const Auditor& auditor, const Counterexample& example,
                         const Context& context, Ranks ranks = Ranks::Threads) {
  return {auditor, ByDispatch{context, example.reason == Reason::Error, ranks}};
}

std::optional<Counterexample> reproduce(const Auditor& auditor, const Counterexample& example,
                                        const Context& context) {
  auto real = replay(dispatch_for(auditor, example, context), example).counterexample;
  if (!real || real->reason == Reason::Error) return real;
  // A misshapen shard may do no harm, so the result that a user would gather must be wrong too.
  const Distributed gathered(
      auditor,
      ByDispatch{.context = {.mode = context.mode, .program = context.program, .gathers = true},
                 .raising_refutes = true});
  if (replay(gathered, example).counterexample) return real;
  if (real->reason == Reason::Values || !example.origin) return std::nullopt;
  // These values may hide the harm, as when the one rank that is read has the maximum.
  const auto harmful = gathered.judge(origin_of(example), kScreeningTrials).counterexample;
  if (!harmful) return std::nullopt;
  return replay(dispatch_for(auditor, example, context), *harmful).counterexample;
}

using CaseTest = std::function<bool(const Case&)>;

/// Shrinks the call too if it `may_become` another, but never into another fault or a misuse.
Counterexample shrunk(const Auditor& auditor, const Distributed& op, const Suspect& suspect,
                      const CaseTest& may_become, const CaseTest& is_claimed, int budget) {
  const Counterexample& example = suspect.counterexample;
  const bool had_empty_shard = has_empty_shard(case_of(example));
  std::map<std::string, bool> answers;
  const auto allowed = [&](const Call& call, const Mesh& mesh, const Rule& rule) {
    const Case placed{call, mesh, rule.inputs};
    const auto [answer, is_new] = answers.try_emplace(to_string(call) + to_string(mesh));
    if (is_new) {
      answer->second = (!may_become || may_become(placed)) &&
                       (had_empty_shard || !has_empty_shard(placed)) && is_claimed(placed);
    }
    return answer->second;
  };
  const Counterexample smaller = shrink(op, example, {may_become != nullptr, allowed, budget});
  return is_misuse(auditor, smaller, suspect.context) ? shrink(op, example, {false, {}, budget})
                                                      : smaller;
}

/// Whether the system may have rounded an input as it added up its shares. A step function such as
/// `sign` or `all` turns that into an error of any size.
bool may_be_rounding(const Suspect& suspect) {
  const Counterexample& example = suspect.counterexample;
  if (suspect.under == Suspect::Under::Rule || example.reason != Reason::Values) return false;
  size_t input = 0;
  for (const TensorSpec* spec : example.call.tensors()) {
    const Layout& layout = example.rule.inputs[input];
    const auto locals = addresses_of(example.locals[input++]);
    if (is_inexact(spec->dtype) && adds_shares(layout) &&
        !add_up_in_any_order(shares_of(locals, layout, example.mesh, spec->shape)))
      return true;
  }
  return false;
}

/// The suspect as real dispatch gives it, in the plainest context in which it does.
std::optional<Suspect> dispatched(const Auditor& auditor, const Suspect& suspect) {
  if (may_be_rounding(suspect)) return std::nullopt;
  std::vector<Context> contexts = {{}};
  if (!suspect.context.mode.empty()) contexts.push_back({suspect.context.mode});
  if (!suspect.context.program.empty()) contexts.push_back(suspect.context);
  // In another mode, the operator's parts may refuse what the whole claims.
  // A program has lost the steps that it can do without.
  const bool is_program = !suspect.context.program.shows.empty();
  if (suspect.raises() || is_program) contexts = {suspect.context};
  if (is_program && fails_alone(auditor, suspect.counterexample)) return std::nullopt;
  for (const Context& context : contexts) {
    if (auto example = reproduce(auditor, suspect.counterexample, context)) {
      return Suspect{std::move(*example), Suspect::Under::Dispatch, context};
    }
  }
  return std::nullopt;
}

/// A suspect under a rule shrinks under it, which is far cheaper than in dispatch.
std::optional<Suspect> shrunk_and_dispatched(const Auditor& auditor, const Suspect& given,
                                             const CaseTest& may_become) {
  const Counterexample& example = given.counterexample;
  Suspect smaller = given;
  if (given.under == Suspect::Under::Rule) {
    const Distributed op(auditor, ByRule{auditor.system.ask(case_of(example)).rewrites_arguments});
    const auto is_claimed = [&](const Case& placed) {
      return auditor.system.ask(placed).rule == example.rule;
    };
    smaller.counterexample = shrunk(auditor, op, given, may_become, is_claimed, kRuleShrinks);
  } else {
    const auto is_claimed = [&](const Case& placed) {
      return !given.raises() || auditor.system.ask(placed).kind == Answer::Kind::Broken;
    };
    const Distributed op = dispatch_for(auditor, example, given.context);
    // The earlier call would have to change too.
    smaller.counterexample =
        shrunk(auditor, op, given, given.context.program.earlier ? nullptr : may_become, is_claimed,
               kDispatchShrinks);
    // A real fault shows on plain numbers too, which a short search may not have reached.
    if (may_be_rounding(smaller))
      smaller.counterexample = shrink(op, smaller.counterexample, {.budget = kRuleShrinks});
  }
  if (auto real = dispatched(auditor, smaller)) return real;
  return dispatched(auditor, given);
}

/// Without the `out=` tensors, which follow the outputs, so that sibling overloads fold.
std::string form_without_destinations(const Schema& schema, Call call, Rule rule) {
  while (call.args.size() > 1 && schema.parameters[call.args.size() - 1].role == Role::Output) {
    call.args.pop_back();
  }
  rule.inputs.resize(call.tensors().size());
  return form_of(call, rule);
}

Notes notes_on(const Context& context, const Schema& schema) {
  Notes notes;
  if (!context.mode.empty()) notes[kModeNote] = context.mode;
  const auto& [earlier, steps, shows] = context.program;
  if (earlier) notes[kAfterNote] = to_json(abridge(schema, *earlier));
  if (!steps.empty()) notes[kStepsNote] = to_string(steps);
  if (!shows.empty()) notes[kShowsNote] = shows;
  return notes;
}

std::string kind_of(const Schema& schema, const Suspect& failure, const Account& account) {
  const Counterexample& example = failure.counterexample;
  const Program& program = failure.context.program;
  const FaultClass fault = program.earlier ? FaultClass::StaleCache : class_of(example);
  if (program.shows.empty()) {
    return fault_kind(fault, form_without_destinations(schema, example.call, example.rule));
  }
  return fault_kind(fault == FaultClass::Values ? account.fault.value_or(fault) : fault,
                    form_of(program));
}

std::string when_of(const Suspect& failure, std::vector<std::string> clauses,
                    const std::vector<std::string>& condition) {
  clauses.insert(clauses.end(), condition.begin(), condition.end());
  const Inputs& inputs = failure.counterexample.rule.inputs;
  if (clauses.empty() || (condition.empty() && !std::ranges::all_of(inputs, is_replicated))) {
    clauses.push_back("the inputs are " +
                      join(inputs, ", ", [](const Layout& one) { return to_string(one); }));
  }
  return join(clauses, " and ");
}

/// What a model's tensors seldom are: no float, without elements on some rank, or a Partial that
/// does not add up.
int oddities_of(const Schema& schema, const Counterexample& example) {
  const auto is_rare = [](const Placement& placement) {
    return placement.is_partial() && placement.reduction != Reduction::Sum;
  };
  const auto is_no_float = [&](const Argument& arg) {
    const Role role = schema.find(arg.name)->role;
    bool found = arg.value.is<DType>() && !is_float(arg.value.as<DType>());
    for_each_of<TensorSpec>(arg.value, [&](const TensorSpec& tensor) {
      found |= (role == Role::Data || role == Role::Output) && !is_float(tensor.dtype) &&
               is_data(tensor);
    });
    return found;
  };
  return static_cast<int>(std::ranges::any_of(origin_of(example).call.args, is_no_float)) +
         static_cast<int>(std::ranges::any_of(std::views::join(example.rule.inputs), is_rare)) +
         static_cast<int>(has_empty_shard(case_of(example)));
}

/// A maximum over ranks keeps or drops a NaN by their order, so such shares have no one whole.
bool picks_among_nan(const Counterexample& example) {
  const auto has_nan = [](const Tensor& share) {
    return is_inexact(share.dtype()) &&
           std::ranges::any_of(share.data<double>(), [](double x) { return std::isnan(x); });
  };
  for (size_t input = 0; input < example.locals.size(); ++input) {
    if (picks_a_share(example.rule.inputs[input]) &&
        std::ranges::any_of(example.locals[input], has_nan))
      return true;
  }
  return false;
}

}  // namespace

std::optional<JudgedRule> establish(const Auditor& auditor, const Suspect& suspect,
                                    const std::vector<std::string>& condition,
                                    const CaseTest& may_become) {
  auto real = shrunk_and_dispatched(auditor, suspect, may_become);
  if (!real || is_misuse(auditor, real->counterexample, real->context)) return std::nullopt;
  Counterexample& example = real->counterexample;
  Account account = auditor.system.account_of(example, real->context);
  example.program = std::move(account.lines);
  JudgedRule finding = reported({.rule = example.rule,
                                 .verdict = Verdict::Refuted,
                                 .trials = suspect.trials,
                                 .counterexample = example},
                                auditor.schema());
  finding.kind = kind_of(auditor.schema(), *real, account);
  finding.condition = condition;
  finding.oddities = account.oddities + oddities_of(auditor.schema(), example);
  finding.notes = notes_on(real->context, auditor.schema());
  finding.notes[kWhenNote] = when_of(*real, std::move(account.clauses), condition);
  if (!account.decider.empty()) finding.notes[kDeciderNote] = std::move(account.decider);
  finding.script = std::move(account.script);
  if (auditor.confirms) {
    const Judgement again =
        replay(dispatch_for(auditor, example, real->context, Ranks::Processes), example);
    finding.confirmed = again.verdict == Verdict::Refuted;
    if (!again.message.empty()) finding.notes["on real ranks"] = again.message;
  }
  return finding;
}

bool is_misuse(const Auditor& auditor, const Counterexample& example, const Context& context) {
  const Schema& schema = auditor.schema();
  if (has_unsorted_boundaries(schema, example.call) || picks_among_nan(example) ||
      !auditor.system.is_defined(example.call))
    return true;
  if (!context.program.shows.empty()) return false;
  size_t output = 0;
  for (const Argument& arg : example.call.args) {
    if (schema.find(arg.name)->role != Role::Output || !arg.value.is<TensorSpec>()) continue;
    if (output < example.expected.size() &&
        example.expected[output++].shape() != arg.value.as<TensorSpec>().shape)
      return true;
  }
  return false;
}

FaultClass class_of(const Counterexample& example) {
  if (example.reason == Reason::Error) return FaultClass::Raises;
  if (!std::ranges::all_of(std::views::join(example.locals), is_finite))
    return FaultClass::NonFinite;
  return example.reason == Reason::Values ? FaultClass::Values : FaultClass::Shapes;
}

Context context_in(const Notes& notes, const Schema& schema) {
  Context context;
  if (const auto mode = notes.find(kModeNote); mode != notes.end()) context.mode = mode->second;
  if (const auto after = notes.find(kAfterNote); after != notes.end()) {
    context.program.earlier = bind_call(schema, parse_args(after->second, "the note 'after'"));
  }
  if (const auto steps = notes.find(kStepsNote); steps != notes.end())
    context.program.steps = parse_steps(steps->second);
  if (const auto shows = notes.find(kShowsNote); shows != notes.end())
    context.program.shows = shows->second;
  return context;
}

}  // namespace shardcheck::audit
