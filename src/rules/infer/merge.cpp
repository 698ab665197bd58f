#include "rules/infer/merge.h"

#include <algorithm>
#include <utility>

namespace shardcheck::rules {
namespace {

GeneralRule with_kind_variable(const GeneralRule& rule, const Schema& schema) {
  using enum Reduction;
  if (!rule.kinds.empty()) return rule;
  for (const Reduction kind : {Sum, Avg, Min, Max, Product}) {
    if (auto general = over_kinds(rule, {kind}, schema)) return *general;
  }
  return rule;
}

std::optional<GeneralRule> merge_kinds(GeneralRule a, const GeneralRule& b) {
  const std::vector<Reduction> kinds = std::exchange(a.kinds, b.kinds);
  if (to_string(a) != to_string(b)) return std::nullopt;
  a.kinds.clear();
  std::ranges::set_union(kinds, b.kinds, std::back_inserter(a.kinds));
  return a;
}

std::optional<GeneralRule> merge_items(GeneralRule a, const GeneralRule& b) {
  if (a.variables != b.variables) return std::nullopt;
  for (const auto side : {&GeneralRule::inputs, &GeneralRule::outputs}) {
    for (size_t i = 0; i < std::min((a.*side).size(), (b.*side).size()); ++i) {
      Item& item = (a.*side)[i];
      // In a list, alternatives would also allow mixtures.
      if (item.each || item.choices.size() > 1) continue;
      const Item own = std::exchange(item, (b.*side)[i]);
      if (to_string(a) == to_string(b)) {
        item.choices.insert(item.choices.begin(), own.choices[0]);
        return a;
      }
      item = own;
    }
  }
  return std::nullopt;
}

}  // namespace

bool keeps_order(const GeneralRule& rule) {
  bool found = std::ranges::any_of(rule.kinds, is_order);
  for_each_term(rule, [&](const Term& term) {
    found |= term.placement.is_partial() && is_order(term.placement.reduction);
  });
  return found;
}

bool shards(const GeneralRule& rule) {
  bool found = false;
  for_each_term(rule, [&](const Term& term) {
    found |= term.kind == Term::Kind::Shard || term.kind == Term::Kind::Broadcast;
  });
  return found;
}

std::optional<GeneralRule> over_kinds(GeneralRule rule, const std::vector<Reduction>& kinds,
                                      const Schema& schema) {
  rule.kinds = kinds;
  rule.kind_variable = schema.find("k") == nullptr ? "k" : "kind";
  std::optional<Reduction> first;
  const auto abstract = [&](Term& term, bool may_lead) {
    if (term.kind != Term::Kind::Fixed || !term.placement.is_partial()) return;
    const Reduction kind = term.placement.reduction;
    if (!first && may_lead) first = kind;
    if (!first || (kind != first && !(is_order(kind) && is_order(*first)))) return;
    term = {.kind = kind == first ? Term::Kind::SameKind : Term::Kind::OppositeKind,
            .argument = {.kind = Expr::Kind::Name, .name = rule.kind_variable}};
  };
  for (Item& item : rule.inputs) {
    for (auto& terms : item.choices) abstract(terms[0], /*may_lead=*/true);
  }
  // An output with alternatives takes them whatever the inputs' kind.
  for (Item& item : rule.outputs) {
    if (item.choices.size() == 1) abstract(item.choices[0][0], /*may_lead=*/false);
  }
  if (!first || std::ranges::count(kinds, *first) == 0) return std::nullopt;
  return rule;
}

std::optional<GeneralRule> merged(const GeneralRule& a, const GeneralRule& b,
                                  const Schema& schema) {
  const auto both = merge_kinds(with_kind_variable(a, schema), with_kind_variable(b, schema));
  return both ? both : merge_items(a, b);
}

}  // namespace shardcheck::rules
