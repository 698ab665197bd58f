#include "audit/ledger.h"

#include <algorithm>

#include "audit/candidates.h"
#include "audit/experiments.h"

namespace shardcheck::audit {

std::optional<Rule> Ledger::judge_claim(const Plan& plan) {
  const Specimen& specimen = *plan.specimen;
  const Answer answer = subject_.ask(plan.placed());
  if (obstacle_.empty()) obstacle_ = answer.message;
  if (answer.kind == Answer::Kind::Opaque) dispatch(plan, kScreeningTrials);
  if (answer.kind == Answer::Kind::Broken) {
    if (auto broken = probe_broken(op_, subject_, specimen.call, specimen.mesh, reseeded())) {
      outcomes_.push_back({{"broken"}, specimen.facts, std::move(broken)});
    }
  }
  if (answer.kind != Answer::Kind::Rule || !suits(specimen.call, answer.rule.inputs)) {
    return std::nullopt;
  }
  rewrites_arguments_ |= answer.rewrites_arguments;
  const int trials = request_.settings.trials - claims_.trials_of(answer.rule);
  claims_.owe_verdict(answer.rule);
  claims_.tally(specimen.call, specimen.mesh,
                judge_rule({&specimen, answer.rule}, std::max(trials, kScreeningTrials)));
  return answer.rule;
}

bool Ledger::screen(const Plan& plan) {
  return judge_rule(plan, kScreeningTrials).counterexample.has_value();
}

void Ledger::retry(const Plan& plan) {
  const Specimen& specimen = *plan.specimen;
  const Judgement judgement = try_rule(plan, kScreeningTrials);
  if (!judgement.counterexample || subject_.ask(plan.placed()).rule != plan.rule) return;
  claims_.tally(specimen.call, specimen.mesh, judgement);
  record(plan, forms_of(specimen.call, plan.rule, dims_for(subject_)), judgement,
         Suspect::Lane::Rule);
}

bool Ledger::dispatch(const Plan& plan, int trials) {
  const Judgement judgement = probe(op_, subject_, plan.placed(), plan.context, reseeded(), trials);
  if (trials >= kScreeningTrials || (judgement.counterexample && !plan.context.after)) {
    claims_.tally(plan.specimen->call, plan.specimen->mesh, judgement);
  }
  if (judgement.counterexample && is_moved_into_wrong_rule(plan)) return false;
  // The dispatcher treats the kinds of Partial alike.
  auto forms = plan.context.after
                   ? std::vector{"after another " + plan.varied_argument()}
                   : forms_of(plan.specimen->call, {.inputs = with_sums(plan.rule.inputs)});
  record(plan, std::move(forms), judgement, Suspect::Lane::Dispatch);
  return judgement.counterexample.has_value();
}

void Ledger::report(Result& result) && {
  result.tried = std::ssize(outcomes_);
  const auto causes = find_causes(op_, subject_, std::move(outcomes_), request_, set_aside_);
  result.rules = claims_.settle(op_, subject_, causes, request_.settings);
  result.set_aside = set_aside_;
  std::ranges::stable_sort(result.rules, listed_before,
                           [](const JudgedRule& rule) { return rule.judgement.rule; });
  if (result.tried > 0) return;
  result.rules.clear();
  result.error = obstacle_.empty() ? "no rule could be judged" : obstacle_;
}

Judgement Ledger::try_rule(const Plan& plan, int trials) {
  const RuleLane lane(op_, subject_, rewrites_arguments_);
  const Specimen& specimen = *plan.specimen;
  return judge(lane, specimen.call, specimen.mesh, {&plan.rule, 1}, reseeded(), trials).front();
}

Judgement Ledger::judge_rule(const Plan& plan, int trials) {
  Judgement judgement = try_rule(plan, trials);
  record(plan, forms_of(plan.specimen->call, plan.rule, dims_for(subject_)), judgement,
         Suspect::Lane::Rule);
  return judgement;
}

/// A wrong rule would be found again behind every placement that is moved into it.
bool Ledger::is_moved_into_wrong_rule(const Plan& plan) {
  const Answer answer = subject_.ask(plan.placed());
  rewrites_arguments_ |= answer.rewrites_arguments;
  return answer.kind == Answer::Kind::Rule && suits(plan.specimen->call, answer.rule.inputs) &&
         screen({plan.specimen, answer.rule});
}

void Ledger::record(const Plan& plan, std::vector<std::string> forms, const Judgement& judgement,
                    Suspect::Lane lane) {
  set_aside_ += judgement.set_aside;
  if (judgement.trials == 0 && !judgement.counterexample) {
    ++set_aside_[SetAside::UnjudgedCall];
    if (obstacle_.empty()) obstacle_ = judgement.message;
    return;
  }
  const Context context = lane == Suspect::Lane::Rule ? context_of_rules(subject_) : plan.context;
  outcomes_.push_back({std::move(forms), plan.facts(), suspect_in(judgement, lane, context),
                       plan.specimen->description.oddities.count()});
}

Settings Ledger::reseeded() {
  Settings settings = request_.settings;
  settings.seed = seeds_.bits();
  return settings;
}

}  // namespace shardcheck::audit
