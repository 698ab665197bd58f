#include "engine/check.h"

#include "cli/jobs/kinds.h"
#include "engine/open.h"
#include "engine/shrink.h"
#include "op/binding.h"
#include "rules/check.h"

namespace shardcheck {
namespace {

Findings check_pinned(const Operator& op, const Job& job) {
  std::vector<Rule> rules;
  rules.reserve(job.claims.size());
  for (const Claim& claim : job.claims) rules.push_back(claim.rule);
  const Call call = bind_call(op.schema(), job.call.value());
  Findings findings = check(op, call, job.mesh.value(), rules, job.settings);
  for (Judgement& judgement : findings.rules) {
    if (auto& example = judgement.counterexample) example = shrink(op, *example);
  }
  return findings;
}

Findings check_drawn(const Operator& op, const Job& job) {
  Findings findings;
  for (const Claim& claim : job.claims) {
    findings.rules.push_back(check_open(op, claim.rule, job.settings));
  }
  return findings;
}

void add_general(Result& result, const Operator& op, const Job& job) {
  std::optional<Case> pinned;
  if (job.call) pinned = {bind_call(op.schema(), *job.call), job.mesh.value()};
  for (const std::string& text : job.general_rules) {
    for (auto& judged : rules::check_general(op, text, pinned, job.settings)) {
      result.rules.push_back(reported(std::move(judged.judgement), op.schema()));
      result.rules.back().general = std::move(judged.text);
      result.rules.back().expect = job.expect;
    }
  }
}

}  // namespace

std::vector<Result> run_check(const Job& job, const Registry& registry) {
  if (!job.has_rules()) return {};
  const auto op = registry.get(job.op);
  Result result = result_for(job);
  add_findings(result, job.call ? check_pinned(*op, job) : check_drawn(*op, job), op->schema());
  for (size_t i = 0; i < result.rules.size(); ++i) result.rules[i].expect = job.claims[i].expect;
  if (result.error.empty()) add_general(result, *op, job);
  return {std::move(result)};
}

}  // namespace shardcheck
