#include "rules/infer/condition.h"

#include <algorithm>

#include "base/text.h"
#include "rules/infer/guards.h"
#include "rules/language/evaluate.h"
#include "rules/language/parse.h"

namespace shardcheck::rules {
namespace {

constexpr size_t kMostAlternatives = 3;

/// Guards are sought for where rules hold, so the atoms lack most opposites.
std::vector<Atom> with_negations(std::vector<Atom> atoms, const Schema& schema) {
  Expr negation = resolve(parse_expr("not 0"), schema);
  for (size_t i = 0, count = atoms.size(); i < count; ++i) {
    if (atoms[i].condition.name == "not") continue;
    negation.args[0] = atoms[i].condition;

    atoms.push_back(
        {negation, atoms[i].cost + (is_operator(atoms[i].condition) ? 0.5 : 0), atoms[i].on_dim});
  }
  return atoms;
}

/// The logarithm of the number of ways to choose `some` of `all`.
double log_choices(int all, int some) {
  double sum = 0;
  for (int i = 0; i < some; ++i) sum += std::log((all - i) / (i + 1.0));
  return sum;
}

}  // namespace

std::optional<std::string> failing_condition(const Schema& schema,
                                             std::span<const LabelledCall> calls) {
  if (std::ranges::all_of(calls, &LabelledCall::fails)) return "";
  std::vector<const Call*> examples;
  for (const LabelledCall& call : calls) examples.push_back(&call.instance.call);
  const auto atoms = with_negations(vocabulary_of(schema, examples).atoms, schema);
  AtomTable table(atoms, calls[0].d.has_value());
  Bits failing;
  Bits passing;
  for (const auto& [instance, fails, d] : calls) {
    const Scope scope(schema, instance.call, instance.mesh.ranks());
    table.add_rows(scope, d.value_or(0), d.value_or(0) + 1);
    failing.push_back(fails);
    passing.push_back(!fails);
  }

  std::vector<std::string> alternatives;
  for (Bits left = failing; left.count() > 0;) {
    const auto guard = table.find_guard(left, failing, passing);
    if (!guard || alternatives.size() == kMostAlternatives) return std::nullopt;
    // Among so many atoms, some guard fits a handful of calls by luck.
    const Bits explained = table.select(*guard, left);
    const double surprise = log_choices(passing.count() + explained.count(), explained.count());
    if (surprise < static_cast<double>(guard->size()) * std::log(atoms.size())) return std::nullopt;
    alternatives.push_back(to_string(table.conditions(*guard)));
    Bits rest;
    for (size_t row = 0; row < left.size(); ++row) rest.push_back(left[row] && !explained[row]);
    left = std::move(rest);
  }
  if (alternatives.empty()) return std::nullopt;
  return join(alternatives, " or ");
}

}  // namespace shardcheck::rules
