#include "audit/auditor.h"

#include <algorithm>
#include <cmath>

#include "audit/distributed.h"
#include "search/placements.h"

namespace shardcheck::audit {

std::optional<Suspect> suspect_in(Judgement judgement, Suspect::Under under,
                                  const Context& context) {
  if (!judgement.counterexample) return std::nullopt;
  return Suspect{std::move(*judgement.counterexample), under, context, judgement.trials};
}

Case case_of(const Counterexample& example) {
  return {example.call, example.mesh, example.rule.inputs};
}

Case origin_of(const Counterexample& example) {
  return {example.origin.value_or(example.call), example.mesh, example.rule.inputs};
}

Judgement Auditor::dispatch(const Case& placed, const Context& context, int trials) const {
  return Distributed(*this, ByDispatch{context}).judge(placed, trials);
}

std::optional<Suspect> Auditor::broken_rules(const Call& call, const Mesh& mesh) const {
  const Case placed{call, mesh, all_replicated(call, mesh)};
  if (system.ask(placed).kind != Answer::Kind::Broken) return std::nullopt;
  const Context context = context_of_rules();
  return suspect_in(
      Distributed(*this, ByDispatch{.context = context, .raising_refutes = true}).judge(placed, 1),
      Suspect::Under::Dispatch, context);
}

double Auditor::query_price(const Call& call, const Mesh& mesh) const {
  const Prices& prices = system.abilities().prices;
  return (prices.query + (prices.query_per_input * static_cast<double>(call.tensors().size()))) *
         std::pow(prices.axis_factor, mesh.axes() - 1);
}

double Auditor::dispatch_price(const Case& placed, int trials) const {
  double planning = query_price(placed.call, placed.mesh);
  if (rules() == Abilities::Rules::Derived) {
    // It tries each combination of the kinds of placement that it meets.
    const bool sharded = std::ranges::any_of(placed.inputs, has_shard);
    const bool partial = std::ranges::any_of(placed.inputs, has_partial);
    for (const TensorSpec* tensor : placed.call.tensors()) {
      planning *= 1 + (sharded ? tensor->shape.size() : 0) + (partial ? 1 : 0);
    }
  }
  const Prices& prices = system.abilities().prices;
  return placed.mesh.ranks() * (planning + prices.dispatch + (prices.trial * trials));
}

double trial_price(const Call& call, const Mesh& mesh) {
  constexpr double kOfARun = 0.005;
  constexpr double kOfAnInput = 0.003;
  constexpr double kOfAnElement = 0.00002;
  double price = kOfARun;
  for (const TensorSpec* tensor : call.tensors()) {
    price += kOfAnInput + (kOfAnElement * static_cast<double>(numel(tensor->shape)));
  }
  // The full call runs too.
  return price * (mesh.ranks() + 1);
}

}  // namespace shardcheck::audit
