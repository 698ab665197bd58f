#include "rules/infer/degenerate.h"

#include <algorithm>
#include <cmath>

namespace shardcheck::rules {

OrdinaryTensors ordinary_among(const Operator& op, std::span<const Observation> observations) {
  std::vector<Case> instances;
  instances.reserve(observations.size());
  for (const Observation& observation : observations) instances.push_back(observation.instance);
  return {op, instances};
}

bool switches_input_off(const Schema& schema, const Observation& observation) {
  bool has_switch = false;
  for (size_t i = 0; i < schema.parameters.size(); ++i) {
    const Parameter& parameter = schema.parameters[i];
    const Value& value = observation.instance.call.args[i].value;
    if (!value.is_number() || (parameter.role != Role::Number && !is_operand(parameter.role)))
      continue;
    const auto& usual = parameter.default_value;
    const double number = value.number();
    if (usual && usual->is_number() && usual->number() == number) continue;
    has_switch |= number == 0 || number == 1 || std::isinf(number);
  }
  const auto ignores_input = [](const Judgement& judgement) {
    const auto is_whole = [](const auto& layout) { return layout && is_replicated(*layout); };
    return judgement.verdict == Verdict::Holds &&
           std::ranges::all_of(judgement.rule.outputs, is_whole);
  };
  return has_switch && std::ranges::any_of(observation.findings.rules, ignores_input);
}

}  // namespace shardcheck::rules
