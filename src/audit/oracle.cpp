#include "audit/oracle.h"

#include <algorithm>

#include "audit/distributed.h"
#include "audit/programs.h"
#include "base/log.h"
#include "search/placements.h"

namespace shardcheck::audit {

std::optional<Rule> Oracle::judge_claim(const Plan& plan) {
  const Sample& sample = *plan.sample;
  const Answer answer = auditor_.system.ask(plan.placed());
  if (obstacle_.empty()) obstacle_ = answer.message;
  if (answer.kind == Answer::Kind::Opaque) dispatch(plan, kScreeningTrials);
  if (answer.kind == Answer::Kind::Broken) {
    if (auto broken = reseeded().broken_rules(sample.call, sample.mesh)) {
      attempts_.push_back(
          {{"broken"}, vocabulary_.of_call(sample.call, sample.mesh), std::move(broken)});
    }
  }
  if (answer.kind != Answer::Kind::Rule || !suits(sample.call, answer.rule.inputs)) {
    return std::nullopt;
  }
  rewrites_arguments_ |= answer.rewrites_arguments;
  ClaimedRule& claim = claims_[to_string(answer.rule)];
  claim.was_asked = true;
  const int trials = std::max(auditor_.settings.trials - claim.judgement.trials, kScreeningTrials);
  tally(sample, screen({&sample, answer.rule}, trials));
  return answer.rule;
}

Judgement Oracle::screen(const Plan& plan, int trials) {
  Judgement judgement = try_rule(plan, trials);
  record(plan, judgement, Suspect::Under::Rule);
  return judgement;
}

void Oracle::retry(const Plan& plan) {
  const Judgement judgement = try_rule(plan, kScreeningTrials);
  if (!judgement.counterexample || auditor_.system.ask(plan.placed()).rule != plan.rule) return;
  tally(*plan.sample, judgement);
  record(plan, judgement, Suspect::Under::Rule);
}

bool Oracle::dispatch(const Plan& plan, int trials) {
  const Judgement judgement = reseeded().dispatch(plan.placed(), plan.context, trials);
  if (trials >= kScreeningTrials || (judgement.counterexample && plan.context.program.empty())) {
    tally(*plan.sample, judgement);
  }
  // A wrong rule would be found again behind every placement that is moved into it.
  if (judgement.counterexample && screen_answer(plan)) return false;
  record(plan, judgement, Suspect::Under::Dispatch);
  return judgement.counterexample.has_value();
}

void Oracle::run_program(Plan plan) {
  auto program = fitted(auditor_, plan.sample->call, plan.context.program);
  if (!program) return;
  plan.context.program = std::move(*program);
  const Auditor auditor = reseeded();
  // One bool or number tells far less than a tensor does.
  const int trials = returns_numbers(auditor.schema()) ? kScreeningTrials : kDispatchTrials;
  Judgement judgement = auditor.dispatch(plan.placed(), plan.context, trials);
  log_debug("{}: [{}] on {} {}: {}", auditor.op.name(), to_string(plan.context.program.steps),
            to_string(plan.rule), to_string(plan.sample->call),
            judgement.counterexample ? judgement.counterexample->message : judgement.message);
  if (judgement.trials == 0) return;
  ++programs_;
  auto failure = suspect_in(std::move(judgement), Suspect::Under::Dispatch, plan.context);
  if (!failure) return;
  // A call that is wrong alone would be found again in every program.
  if (fails_alone(auditor, failure->counterexample)) {
    return static_cast<void>(dispatch({plan.sample, plan.rule}, kDispatchTrials));
  }
  failure = pin_down(auditor, std::move(*failure), set_aside_);
  if (!failure) return;
  --programs_;
  attempts_.push_back({forms_of(failure->context.program), vocabulary_.traits_of(plan.placed()),
                       std::move(failure), plan.sample->oddities});
}

void Oracle::report(Result& result) && {
  result.tried = std::ssize(attempts_) + programs_;
  const auto causes = find_causes(auditor_, vocabulary_, std::move(attempts_), set_aside_);
  result.rules = verdicts(auditor_, vocabulary_, claims_, causes);
  result.set_aside = set_aside_;
  std::ranges::stable_sort(result.rules, listed_before,
                           [](const JudgedRule& rule) { return rule.judgement.rule; });
  if (result.tried > 0) return;
  result.rules.clear();
  result.error = obstacle_.empty() ? "no rule could be judged" : obstacle_;
}

Judgement Oracle::try_rule(const Plan& plan, int trials) {
  const Sample& sample = *plan.sample;
  return Distributed(reseeded(), ByRule{rewrites_arguments_})
      .judge(sample.call, sample.mesh, {&plan.rule, 1}, trials)[0];
}

bool Oracle::screen_answer(const Plan& plan) {
  const Answer answer = auditor_.system.ask(plan.placed());
  rewrites_arguments_ |= answer.rewrites_arguments;
  return answer.kind == Answer::Kind::Rule && suits(plan.sample->call, answer.rule.inputs) &&
         screen({plan.sample, answer.rule}).counterexample;
}

void Oracle::tally(const Sample& sample, const Judgement& judgement) {
  ClaimedRule& claim = claims_[to_string(judgement.rule)];
  if (judgement.trials >= claim.judgement.trials) {
    claim.example = {sample.call, sample.mesh, judgement.rule.inputs};
  }
  claim.judgement.rule = judgement.rule;
  claim.judgement.trials += judgement.trials;
  if (!judgement.message.empty()) claim.judgement.message = judgement.message;
  claim.judgement.set_aside += judgement.set_aside;
  if (judgement.counterexample) claim.judgement.verdict = Verdict::Refuted;
}

void Oracle::record(const Plan& plan, const Judgement& judgement, Suspect::Under under) {
  set_aside_ += judgement.set_aside;
  if (judgement.trials == 0 && !judgement.counterexample) {
    ++set_aside_[SetAside::UnjudgedCall];
    if (obstacle_.empty()) obstacle_ = judgement.message;
    return;
  }
  const bool is_rule = under == Suspect::Under::Rule;
  // The dispatcher treats the kinds of Partial alike.
  Forms forms = is_rule ? forms_of(plan.sample->call, plan.rule, auditor_.dims())
                        : forms_of(plan.sample->call, {.inputs = with_sums(plan.rule.inputs)});
  if (!plan.varied_argument.empty()) forms = {"after another " + plan.varied_argument};
  const Context context = is_rule ? auditor_.context_of_rules() : plan.context;
  attempts_.push_back({std::move(forms), vocabulary_.traits_of(plan.placed()),
                       suspect_in(judgement, under, context), plan.sample->oddities});
}

Auditor Oracle::reseeded() {
  Auditor auditor = auditor_;
  auditor.settings.seed = seeds_.bits();
  return auditor;
}

}  // namespace shardcheck::audit
