#include "engine/discover.h"

#include <algorithm>

#include "cli/jobs/kinds.h"
#include "engine/check.h"
#include "engine/groups.h"
#include "op/binding.h"
#include "report/views/describe.h"
#include "rules/infer/degenerate.h"
#include "rules/infer/infer.h"

namespace shardcheck {
namespace {

/// The example's rules, with what all the group's calls tried and skipped.
Result result_of(const Group& group, std::span<const Observation> observations, const Job& job,
                 const Schema& schema) {
  const Observation& example = observations[group.members[0]];
  Result result = result_for(job);
  result.call = abridge(schema, example.instance.call);
  result.mesh = example.instance.mesh;
  result.calls = std::ssize(group.members);
  for (const std::string& trait : group.traits) result.traits.push_back({trait});
  Findings findings{.rules = example.findings.rules, .shape_only = example.findings.shape_only};
  for (const size_t member : group.members) {
    findings.tried += observations[member].findings.tried;
    findings.skipped += observations[member].findings.skipped;
    findings.bool_partials += observations[member].findings.bool_partials;
  }
  add_findings(result, std::move(findings), schema);
  return result;
}

void mark_explained(Result& result, const Observation& example, const rules::Inference& inference,
                    const Schema& schema) {
  std::vector<Rule> concrete;
  concrete.reserve(result.rules.size());
  for (const JudgedRule& rule : result.rules) concrete.push_back(rule.judgement.rule);
  const std::vector<Rule> rest = inference.unexplained(schema, example.instance, concrete);
  for (JudgedRule& rule : result.rules) {
    rule.explained = std::ranges::find(rest, rule.judgement.rule) == rest.end();
  }
}

/// A survey may give a call few trials. The rules that no general one vouches for get them all.
void confirm_unexplained(Result& result, const Operator& op, const Case& instance,
                         const Settings& settings) {
  std::vector<Rule> doubtful;
  std::erase_if(result.rules, [&](const JudgedRule& rule) {
    if (rule.explained || rule.judgement.trials >= settings.trials) return false;
    doubtful.push_back(rule.judgement.rule);
    return true;
  });
  if (doubtful.empty()) return;
  for (Judgement& judgement : check(op, instance.call, instance.mesh, doubtful, settings).rules) {
    if (judgement.verdict == Verdict::Holds) result.rules.push_back({std::move(judgement)});
  }
  std::ranges::sort(result.rules, listed_before,
                    [](const JudgedRule& rule) { return rule.judgement.rule; });
}

std::vector<Result> discover_groups(const Operator& op, const Job& job) {
  SetAsideCounts set_aside;
  const std::vector<Observation> observations = discover_open(op, job.settings, &set_aside);
  if (observations.empty()) {
    return {failure_of(job, "no call could be drawn and judged; give one with --calls")};
  }
  const rules::Inference inference = rules::infer(op, observations, job.settings);
  std::vector<Result> results;
  const OrdinaryTensors is_ordinary = rules::ordinary_among(op, observations);
  for (Group& group : group_by_rules(op, observations)) {
    const auto users = std::ranges::find(group.members, size_t{0});
    const bool has_example = is_custom(op) && users != group.members.end();
    if (has_example) std::iter_swap(group.members.begin(), users);
    const Observation& example = observations[group.members[0]];
    if (has_example) {
      group.traits.emplace_back(views::kExampleTrait);
    } else if (!is_ordinary(example.instance) || rules::switches_input_off(op.schema(), example)) {
      group.traits.emplace_back(views::kDegenerateTrait);
    }
    Result& result = results.emplace_back(result_of(group, observations, job, op.schema()));
    mark_explained(result, example, inference, op.schema());
    confirm_unexplained(result, op, example.instance, job.settings);
  }
  for (const auto& [rule, calls, trials] : inference.rules) {
    results[0].rules.push_back(
        {.judgement = {.verdict = Verdict::Holds, .trials = trials}, .general = to_string(rule)});
  }
  results[0].set_aside = set_aside;
  return results;
}

}  // namespace

std::vector<Result> run_discover(const Job& job, const Registry& registry) {
  const auto op = registry.get(job.op);
  if (!job.call) return discover_groups(*op, job);
  const Call call = bind_call(op->schema(), *job.call);
  Result result = result_for(job);
  add_findings(result, discover(*op, call, job.mesh.value(), job.settings), op->schema());
  return {std::move(result)};
}

}  // namespace shardcheck
