#include "base/error.h"
#include "cli/jobs/kinds.h"
#include "engine/check.h"
#include "op/binding.h"

namespace shardcheck {

Result replay_on(const Operator& op, const Job& job) {
  if (!job.call || !job.mesh || job.claims.size() != 1 ||
      job.locals.size() != job.call->tensors().size()) {
    throw InputError("a case needs 'args', 'mesh', one 'rule' and 'locals'");
  }
  for (const TensorSpec* tensor : job.call->tensors()) {
    if (!tensor->values) throw InputError("each tensor of a case needs its 'values'");
  }
  const Counterexample example{.call = bind_call(op.schema(), *job.call),
                               .mesh = *job.mesh,
                               .rule = job.claims[0].rule,
                               .locals = job.locals};
  Result result = result_for(job);
  result.rules.push_back(reported(replay(op, example), op.schema()));
  return result;
}

std::vector<Result> run_replay(const Job& job, const Registry& registry) {
  return {replay_on(*registry.get(job.op), job)};
}

}  // namespace shardcheck
