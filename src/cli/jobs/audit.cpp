#include "cli/jobs/audit.h"

#include <fmt/format.h>

#include "audit/audit.h"
#include "audit/findings.h"
#include "audit/lanes.h"
#include "base/random.h"
#include "cli/jobs/kinds.h"
#include "engine/check.h"
#include "op/binding.h"
#include "report/json.h"

namespace shardcheck {
namespace {

/// The input placements that an entry of a calls file names, as `placements` or in a `rule`.
std::vector<audit::Inputs> given_inputs(const Job& job, const Operator& op, const Call& call) {
  std::vector<audit::Inputs> given;
  const auto add = [&](const Rule& rule) {
    given.push_back(fit_inputs(op, call, *job.mesh, {.inputs = rule.inputs}).inputs);
  };
  for (const Claim& claim : job.claims) add(claim.rule);
  if (const auto text = job.options.find("placements"); text != job.options.end()) {
    add(parse_rule(text->second + " -> _"));
  }
  return given;
}

void copy_expectations(const Job& job, Result& result) {
  for (const Claim& claim : job.claims) {
    for (JudgedRule& rule : result.rules) {
      if (rule.judgement.rule == claim.rule) rule.expect = claim.expect;
    }
  }
}

std::string fingerprint_of(Job job, const std::string& stock_digest) {
  if (stock_digest.empty()) return std::string(kUsersCode);
  job.id.clear();
  job.notes.clear();
  job.settings.seed = 0;
  std::erase_if(job.options, [](const auto& option) { return option.first != "placements"; });
  return fmt::format("{:016x}", derive_seed(derive_seed(0, stock_digest), to_json(job)));
}

std::vector<Result> run_audit(const Job& job, const Operator& op, audit::Subject& subject) {
  if (subject.source() == audit::Source::None) {
    return {failure_of(job, "DTensor has neither a rule nor a decomposition for it")};
  }
  if (subject.source() == audit::Source::Ignored) {
    return {
        failure_of(job, "DTensor never uses the rules that you registered: it prefers its own")};
  }
  const audit::Request request{job.settings, job.options.contains("confirm")};
  const bool with_missing = job.options.contains("missing");
  Result result = result_for(job);
  result.fingerprint = fingerprint_of(job, subject.stock_digest());
  subject.avoids_empty_shards = job.options.contains("no empty shards");
  if (!job.call) {
    audit::audit_open(op, subject, request, result);
    auto results = with_missing ? missing_open(op, subject, job.settings) : std::vector<Result>();
    results.insert(results.begin(), std::move(result));
    return results;
  }
  const Call call = bind_call(op.schema(), *job.call);
  audit::audit_pinned(op, subject, call, *job.mesh, given_inputs(job, op, call), request, result);
  copy_expectations(job, result);
  if (with_missing) result.missing = missing_rules(op, subject, call, *job.mesh, job.settings);
  return {std::move(result)};
}

std::vector<Result> run_audit_replay(const Job& job, const Operator& op, audit::Subject& subject) {
  const auto reason = job.options.find("reason");
  const bool raised = reason != job.options.end() && reason->second == name_of(Reason::Error);
  const audit::DispatchLane lane(op, subject, audit::context_in(job.options, op.schema()),
                                 raised ? audit::Raising::Refutes : audit::Raising::Declines);
  return {replay_on(lane, job)};
}

}  // namespace

JobKinds audit_job_kinds(const SubjectFactory& subject_for) {
  const auto with_subject = [&](auto run) -> JobRunner {
    return [=](const Job& job, const Registry& registry) {
      return run(job, *registry.get(job.op), *subject_for(job.op));
    };
  };
  return {{"audit", with_subject(run_audit)}, {"audit-replay", with_subject(run_audit_replay)}};
}

}  // namespace shardcheck
