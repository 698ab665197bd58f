#include "cli/jobs/audit.h"

#include <fmt/format.h>

#include "audit/audit.h"
#include "audit/distributed.h"
#include "audit/findings.h"
#include "base/random.h"
#include "cli/jobs/kinds.h"
#include "engine/check.h"
#include "op/binding.h"
#include "report/json.h"

namespace shardcheck {
namespace {

std::string option_of(const Job& job, const std::string& name) {
  const auto option = job.options.find(name);
  return option == job.options.end() ? "" : option->second;
}

/// The input placements that an entry of a calls file names, as `placements` or in a `rule`.
std::vector<Inputs> given_inputs(const Job& job, const Operator& op, const Call& call) {
  std::vector<Inputs> given;
  const auto add = [&](const Rule& rule) {
    given.push_back(fit_inputs(op, call, *job.mesh, {.inputs = rule.inputs}).inputs);
  };
  for (const Claim& claim : job.claims) add(claim.rule);
  if (job.options.contains("placements")) add(parse_rule(option_of(job, "placements") + " -> _"));
  return given;
}

void copy_expectations(const Job& job, Result& result) {
  for (const Claim& claim : job.claims) {
    for (JudgedRule& rule : result.rules) {
      if (rule.judgement.rule == claim.rule) rule.expect = claim.expect;
    }
  }
}

std::string fingerprint_of(Job job, const std::string& digest) {
  if (digest.empty()) return std::string(kUsersCode);
  job.id.clear();
  job.notes.clear();
  job.settings.seed = 0;
  std::erase_if(job.options, [](const auto& option) {
    return option.first != "placements" && option.first != "program_steps";
  });
  return fmt::format("{:016x}", derive_seed(derive_seed(0, digest), to_json(job)));
}

std::vector<Result> run_audit(const Job& job, const audit::Auditor& auditor) {
  const audit::Abilities& abilities = auditor.system.abilities();
  if (!abilities.obstacle.empty()) return {failure_of(job, abilities.obstacle)};
  const bool with_missing = job.options.contains("missing");
  Result result = result_for(job);
  result.fingerprint = fingerprint_of(job, abilities.digest);
  if (!job.call) {
    audit_open(auditor, result);
    auto results = with_missing ? missing_open(auditor) : std::vector<Result>();
    results.insert(results.begin(), std::move(result));
    return results;
  }
  const Call call = bind_call(auditor.schema(), *job.call);
  audit_pinned(auditor, call, *job.mesh, given_inputs(job, auditor.op, call), result,
               parse_steps(option_of(job, "program_steps")));
  if (const std::string site = option_of(job, "made_in"); !site.empty()) {
    for (JudgedRule& rule : result.rules) {
      if (rule.judgement.counterexample) rule.notes[kSiteNote] = site;
    }
  }
  copy_expectations(job, result);
  if (with_missing) result.missing = missing_rules(auditor, call, *job.mesh);
  return {std::move(result)};
}

std::vector<Result> run_audit_replay(const Job& job, const audit::Auditor& auditor) {
  const bool raised = option_of(job, "reason") == name_of(Reason::Error);
  const audit::Distributed op(
      auditor, audit::ByDispatch{audit::context_in(job.options, auditor.schema()), raised});
  return {replay_on(op, job)};
}

}  // namespace

JobKinds audit_job_kinds(const SystemFactory& system_for) {
  const auto with_auditor = [&](auto run) -> JobRunner {
    return [=](const Job& job, const Registry& registry) {
      return run(job, {*registry.get(job.op), *system_for(job.op), job.settings,
                       job.options.contains("confirm"), job.options.contains("no empty shards")});
    };
  };
  return {{"audit", with_auditor(run_audit)}, {"audit-replay", with_auditor(run_audit_replay)}};
}

}  // namespace shardcheck
