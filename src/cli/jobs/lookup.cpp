#include "rules/lookup.h"

#include "cli/jobs/kinds.h"
#include "kernels/builtin.h"
#include "op/binding.h"

namespace shardcheck {

std::vector<Result> run_lookup(const Job& job, const Registry& registry) {
  static const rules::Library kLibrary = rules::builtin_library(kernels::builtin_registry());
  const rules::Entry* entry = kLibrary.find(job.op);
  if (entry == nullptr) return {failure_of(job, "the library lacks this operator; use discover")};
  Result result = result_for(job);
  if (!job.call) {
    for (const rules::GeneralRule& rule : entry->rules) {
      result.rules.push_back(
          {.judgement = {.verdict = Verdict::Holds}, .general = to_string(rule)});
    }
    return {std::move(result)};
  }
  const Mesh& mesh = job.mesh.value();
  if (mesh.ranks() == 1) return {failure_of(job, "on one rank every placement is the same")};
  const auto op = registry.get(job.op);
  auto found = look_up(*entry, *op, {bind_call(op->schema(), *job.call), mesh});
  if (!found) return {failure_of(job, "this call has too many outputs, or an unknown number")};
  for (Rule& rule : found->rules) result.rules.push_back({{std::move(rule), Verdict::Holds}});
  result.skipped = found->skipped;
  return {std::move(result)};
}

}  // namespace shardcheck
