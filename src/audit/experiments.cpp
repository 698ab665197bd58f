#include "audit/experiments.h"

#include <algorithm>
#include <cmath>

#include "audit/candidates.h"
#include "base/error.h"
#include "engine/check.h"

namespace shardcheck::audit {
namespace {

constexpr double kTracePrice = 5;

Judgement dispatch(const DispatchLane& lane, const Placed& placed, const Settings& settings,
                   int trials) {
  const Rule rule{.inputs = placed.inputs};
  return judge(lane, placed.call, placed.mesh, {&rule, 1}, settings, trials).front();
}

}  // namespace

std::vector<Judgement> judge(const Lane& lane, const Call& call, const Mesh& mesh,
                             std::span<const Rule> rules, Settings settings, int trials) {
  settings.trials = trials;
  Findings findings;
  try {
    findings = check(lane, call, mesh, rules, settings);
  } catch (const InputError& error) {
    findings.error = error.what();
  }
  if (findings.error.empty()) return std::move(findings.rules);
  std::vector<Judgement> errors;
  for (const Rule& rule : rules) {
    errors.push_back({.rule = rule, .verdict = Verdict::Error, .message = findings.error});
  }
  return errors;
}

Judgement probe(const Operator& op, Subject& subject, const Placed& placed, const Context& context,
                const Settings& settings, int trials) {
  return dispatch({op, subject, context, Raising::Declines}, placed, settings, trials);
}

std::optional<Suspect> probe_broken(const Operator& op, Subject& subject, const Call& call,
                                    const Mesh& mesh, const Settings& settings) {
  const Placed placed{call, mesh, all_replicated(call, mesh)};
  if (subject.ask(placed).kind != Answer::Kind::Broken) return std::nullopt;
  const Context context = context_of_rules(subject);
  return suspect_in(dispatch({op, subject, context, Raising::Refutes}, placed, settings, 1),
                    Suspect::Lane::Dispatch, context);
}

std::optional<Suspect> suspect_in(Judgement judgement, Suspect::Lane lane, const Context& context) {
  if (!judgement.counterexample) return std::nullopt;
  return Suspect{std::move(*judgement.counterexample), lane, context, judgement.trials};
}

double query_price(Source source, const Call& call, const Mesh& mesh) {
  const double one_axis = 0.5 + (0.4 * static_cast<double>(call.tensors().size()));
  // Rules for one axis are multiplied out over the mesh.
  return source == Source::Decomposition ? kTracePrice * mesh.axes()
                                         : one_axis * std::pow(16, mesh.axes() - 1);
}

double trial_price(const Call& call, const Mesh& mesh) {
  double price = 0.005;
  for (const TensorSpec* tensor : call.tensors()) {
    price += 0.003 + 0.00002 * static_cast<double>(numel(tensor->shape));
  }
  return price * (mesh.ranks() + 1);
}

double probe_price(Source source, const Placed& placed, int trials) {
  double planning = query_price(source, placed.call, placed.mesh);
  if (source == Source::Decomposition) {
    // Dispatch traces each combination of the kinds of placement that it meets.
    const bool sharded = std::ranges::any_of(placed.inputs, has_shard);
    const bool partial = std::ranges::any_of(placed.inputs, has_partial);
    for (const TensorSpec* tensor : placed.call.tensors()) {
      planning *= 1 + (sharded ? tensor->shape.size() : 0) + (partial ? 1 : 0);
    }
  }
  return placed.mesh.ranks() * (planning + 0.5 + (0.3 * trials));
}

}  // namespace shardcheck::audit
