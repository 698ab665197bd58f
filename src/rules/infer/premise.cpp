#include "rules/infer/premise.h"

#include <fmt/format.h>

#include <algorithm>

#include "language/evaluate.h"
#include "language/parse.h"
#include "search/ordinary.h"

namespace shardcheck::rules {

Premise::Premise(const Operator& op, std::span<const Observation> observations)
    : schema_(op.schema()) {
  if (!is_custom(op) || observations.empty()) return;
  std::vector<std::pair<std::string, Shape>> earlier;
  for (const auto& [name, value] : observations[0].instance.call.args) {
    if (!value.is<TensorSpec>()) continue;
    const Shape& shape = value.as<TensorSpec>().shape;
    const auto twin = std::ranges::find(earlier, shape, &std::pair<std::string, Shape>::second);
    std::string text = twin == earlier.end() ? fmt::format("ndim({}) == {}", name, shape.size())
                                             : fmt::format("same_shape({}, {})", twin->first, name);
    if (schema_.find(name)->type.optional) text = fmt::format("{} is None or {}", name, text);
    // The first tensor and its likes are the data, whose dimensions vary and may broadcast.
    if (!earlier.empty() && twin != earlier.begin())
      conditions_.push_back(resolve(parse_expr(text), schema_));
    earlier.emplace_back(name, shape);
  }
}

bool Premise::admits(const Case& instance) const {
  const Scope scope(schema_, instance.call, instance.mesh.ranks());
  return std::ranges::all_of(
      conditions_, [&](const Expr& condition) { return evaluate(condition, scope).is_true(); });
}

GeneralRule Premise::added_to(GeneralRule rule) const {
  rule.guard.insert(rule.guard.end(), conditions_.begin(), conditions_.end());
  return rule;
}

}  // namespace shardcheck::rules
