#include "search/traits/catalogue.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "language/evaluate.h"
#include "language/parse.h"

namespace shardcheck::traits {

Parameters::Parameters(const Schema& schema) {
  for (const auto& [name, type, default_value, keyword_only, role] : schema.parameters) {
    // A guard could not tell such a parameter from its variable.
    if (lowercase(name) == "d" || role == Role::Setting) continue;
    const bool is_lead = lead.empty() && role == Role::Data;
    const bool is_integer = role == Role::Choice || may_hold_sizes(role);
    for (const auto& [names, belongs] : std::initializer_list<std::pair<Names*, bool>>{
             {&optionals, type.optional},
             {&tensors, type.base == Type::Base::Tensor},
             {is_lead ? &lead : &others, is_operand(role)},
             {&dims, role == Role::Dim},
             {&dtypes, role == Role::DType},
             {&strings, role == Role::Text},
             {&flags, role == Role::Flag && !type.list},
             {&size_lists, role == Role::Shape || role == Role::Sizes},
             {type.list ? &lists : &scalars, role == Role::Number},
             {type.list ? &lists : &integers, is_integer}}) {
      if (belongs) names->push_back(name);
    }
  }
  if (lead.empty() && !others.empty()) {
    lead = {others.front()};
    others.erase(others.begin());
  }
  for (const std::string& name : tensors) (first.empty() ? first : later).push_back(name);
  if (tensors.size() > 1 && schema.find("inputs") == nullptr) inputs = {"inputs"};
}

Names fill_in(std::initializer_list<std::string_view> forms, const Names& firsts,
              const Names& seconds) {
  Names texts;
  for (const std::string_view form : forms) {
    for (size_t i = 0; i < firsts.size(); ++i) {
      for (size_t j = &firsts == &seconds ? i + 1 : 0; j < seconds.size(); ++j) {
        texts.push_back(fmt::format(fmt::runtime(form), firsts[i], seconds[j]));
      }
    }
  }
  return texts;
}

std::optional<rules::Expr> read_expression(const std::string& text, const Schema& schema) try {
  return resolve(rules::parse_expr(text), schema, {"d"});
} catch (const InputError&) {
  return std::nullopt;
}

bool Catalogue::wants(const Row& row) const {
  const bool covers = row.weight > 0 || row.oddity != Oddity::None;
  return ((row.uses | (covers ? kCoverage : 0)) & uses_) != 0;
}

void Catalogue::add(const Row& row, std::initializer_list<std::string_view> forms,
                    const Names& firsts, const Names& seconds) {
  if (!wants(row)) return;
  for (std::string& text : fill_in(forms, firsts, seconds)) {
    std::optional<rules::Expr> guard = read_expression(text, schema);
    if (!guard || (!on_dims_ && mentions(*guard, "d"))) continue;
    traits.push_back({std::move(text), row.cost, row.weight, row.oddity, std::move(*guard)});
  }
}

void Catalogue::add(const Row& row, std::string text, Trait::Test test) {
  if (wants(row))
    traits.push_back({std::move(text), row.cost, row.weight, row.oddity, {}, std::move(test)});
}

std::vector<Trait> catalogue(const Operator& op, const KnownValues& values, Uses uses,
                             bool on_dims) {
  Catalogue c(op.schema(), uses, on_dims);
  if (on_dims) add_dims(c);
  add_shapes(c);
  add_arguments(c, values);
  add_dtypes(c);
  add_placements(c);
  for (const auto& [text, cost] : op.hints().conditions) c.add(for_guards(cost), {"{0}"}, {text});
  return std::move(c.traits);
}

}  // namespace shardcheck::traits
