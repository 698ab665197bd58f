#include "report/findings.h"

#include <algorithm>

#include "report/json.h"

namespace shardcheck {

std::string subject_of(const Result& result) {
  if (result.open || !result.call) return result.op;
  Call call = *result.call;
  std::ranges::sort(call.args, {}, &Argument::name);
  return result.op + to_json(call) + (result.mesh ? to_string(*result.mesh) : "");
}

Standing standing_of(const JudgedRule& rule) {
  const Verdict verdict = rule.judgement.verdict;
  if (rule.expect) return verdict == *rule.expect ? Standing::Fine : Standing::Failed;
  if (verdict == Verdict::Holds) return Standing::Fine;
  return verdict == Verdict::Refuted ? Standing::Failed : Standing::Unjudged;
}

std::vector<Finding> counted_findings(std::span<const Result> results, const Comparison* baseline) {
  std::vector<Finding> findings;
  for (const Result& result : results) {
    if (!result.error.empty() || (result.skipped > 0 && !result.open)) {
      findings.push_back({&result, nullptr, Standing::Unjudged});
    }
    for (const JudgedRule& rule : result.rules) {
      const Standing standing = standing_of(rule);
      if (standing != Standing::Fine) findings.push_back({&result, &rule, standing});
    }
  }
  std::erase_if(findings, [&](const Finding& finding) { return excuses(baseline, finding); });
  return findings;
}

Standing worst_of(std::span<const Finding> findings) {
  Standing worst = Standing::Fine;
  for (const Finding& finding : findings) worst = std::max(worst, finding.standing);
  return worst;
}

void Totals::add(const Result& result) {
  if (!result.error.empty()) ++errors;
  if (result.open && result.call) ++groups;
  missing += std::ssize(result.missing);
  for (const JudgedRule& rule : result.rules) {
    const Verdict verdict = rule.judgement.verdict;
    if (verdict == Verdict::Holds) ++holds;
    if (verdict == Verdict::Refuted) ++refuted;
    if (verdict == Verdict::Inconclusive) ++inconclusive;
    if (verdict == Verdict::Error) ++errors;
    if (rule.expect) ++(verdict == *rule.expect ? expected : unexpected);
  }
}

Totals totals_of(std::span<const Result> results) {
  Totals totals;
  for (const Result& result : results) totals.add(result);
  return totals;
}

std::vector<std::span<const Result>> split_by_job(std::span<const Result> results) {
  std::vector<std::span<const Result>> jobs;
  while (!results.empty()) {
    const auto other = std::ranges::find_if(results, [&](const Result& result) {
      return result.job != results[0].job || result.op != results[0].op;
    });
    jobs.emplace_back(results.begin(), other);
    results = {other, results.end()};
  }
  return jobs;
}

}  // namespace shardcheck
