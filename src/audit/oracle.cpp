#include "audit/oracle.h"

#include <algorithm>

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
  const int trials = auditor_.settings.trials - claims_.trials_of(answer.rule);
  claims_.note_asked(answer.rule);
  claims_.tally(sample.call, sample.mesh,
                judge_rule({&sample, answer.rule}, std::max(trials, kScreeningTrials)));
  return answer.rule;
}

bool Oracle::screen(const Plan& plan) {
  return judge_rule(plan, kScreeningTrials).counterexample.has_value();
}

void Oracle::retry(const Plan& plan) {
  const Sample& sample = *plan.sample;
  const Judgement judgement = try_rule(plan, kScreeningTrials);
  if (!judgement.counterexample || auditor_.system.ask(plan.placed()).rule != plan.rule) return;
  claims_.tally(sample.call, sample.mesh, judgement);
  record(plan, forms_of(sample.call, plan.rule, auditor_.dims()), judgement, Suspect::Under::Rule);
}

bool Oracle::dispatch(const Plan& plan, int trials) {
  const Judgement judgement = reseeded().dispatch(plan.placed(), plan.context, trials);
  if (trials >= kScreeningTrials || (judgement.counterexample && plan.context.program.empty())) {
    claims_.tally(plan.sample->call, plan.sample->mesh, judgement);
  }
  if (judgement.counterexample && is_moved_into_wrong_rule(plan)) return false;
  // The dispatcher treats the kinds of Partial alike.
  auto forms = !plan.context.program.empty()
                   ? std::vector{"after another " + plan.varied_argument()}
                   : forms_of(plan.sample->call, {.inputs = with_sums(plan.rule.inputs)});
  record(plan, std::move(forms), judgement, Suspect::Under::Dispatch);
  return judgement.counterexample.has_value();
}

void Oracle::report(Result& result) && {
  result.tried = std::ssize(attempts_);
  const auto causes = find_causes(auditor_, vocabulary_, std::move(attempts_), set_aside_);
  result.rules = claims_.verdicts(auditor_, vocabulary_, causes);
  result.set_aside = set_aside_;
  std::ranges::stable_sort(result.rules, listed_before,
                           [](const JudgedRule& rule) { return rule.judgement.rule; });
  if (result.tried > 0) return;
  result.rules.clear();
  result.error = obstacle_.empty() ? "no rule could be judged" : obstacle_;
}

Judgement Oracle::try_rule(const Plan& plan, int trials) {
  const Sample& sample = *plan.sample;
  return reseeded()
      .judge(sample.call, sample.mesh, {&plan.rule, 1}, rewrites_arguments_, trials)
      .front();
}

Judgement Oracle::judge_rule(const Plan& plan, int trials) {
  Judgement judgement = try_rule(plan, trials);
  record(plan, forms_of(plan.sample->call, plan.rule, auditor_.dims()), judgement,
         Suspect::Under::Rule);
  return judgement;
}

/// A wrong rule would be found again behind every placement that is moved into it.
bool Oracle::is_moved_into_wrong_rule(const Plan& plan) {
  const Answer answer = auditor_.system.ask(plan.placed());
  rewrites_arguments_ |= answer.rewrites_arguments;
  return answer.kind == Answer::Kind::Rule && suits(plan.sample->call, answer.rule.inputs) &&
         screen({plan.sample, answer.rule});
}

void Oracle::record(const Plan& plan, Forms forms, const Judgement& judgement,
                    Suspect::Under under) {
  set_aside_ += judgement.set_aside;
  if (judgement.trials == 0 && !judgement.counterexample) {
    ++set_aside_[SetAside::UnjudgedCall];
    if (obstacle_.empty()) obstacle_ = judgement.message;
    return;
  }
  const Context context =
      under == Suspect::Under::Rule ? auditor_.context_of_rules() : plan.context;
  attempts_.push_back({std::move(forms), vocabulary_.traits_of(plan.placed()),
                       suspect_in(judgement, under, context), plan.sample->oddities});
}

Auditor Oracle::reseeded() {
  Auditor auditor = auditor_;
  auditor.settings.seed = seeds_.bits();
  return auditor;
}

}  // namespace shardcheck::audit
