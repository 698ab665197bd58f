#include "language/evaluate.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.h"

namespace shardcheck::rules {
namespace {

using Names = std::vector<std::string>;

std::optional<size_t> find_parameter(const Schema& schema, const std::string& name) {
  const auto& all = schema.parameters;
  auto found = std::ranges::find(all, name, &Parameter::name);
  if (found == all.end()) {
    found =
        std::ranges::find(all, lowercase(name), [](const auto& p) { return lowercase(p.name); });
  }
  return found == all.end() ? std::nullopt : std::optional<size_t>(found - all.begin());
}

void become(Expr& expr, Expr::Kind kind, std::string name, size_t index) {
  expr.kind = kind;
  expr.name = std::move(name);
  expr.index = static_cast<uint32_t>(index);
}

void resolve_name(Expr& expr, const Schema& schema, const Names& variables) {
  static const std::map<std::string, Value> constants = {
      {"true", true}, {"false", false}, {"none", Value()}, {"inf", HUGE_VAL}};
  const std::string name = lowercase(expr.name);
  if (const auto found = std::ranges::find(variables, name); found != variables.end()) {
    become(expr, Expr::Kind::Variable, name, found - variables.begin());
  } else if (const auto position = find_parameter(schema, expr.name)) {
    become(expr, Expr::Kind::Argument, schema.parameters[*position].name, *position);
  } else if (name == "inputs") {
    become(expr, Expr::Kind::Argument, name, schema.parameters.size());
  } else if (name == "promoted") {
    become(expr, Expr::Kind::Argument, name, schema.parameters.size() + 1);
  } else if (name == "ranks") {
    become(expr, Expr::Kind::Ranks, name, 0);
  } else if (constants.contains(name)) {
    expr = {.literal = constants.at(name), .column = expr.column};
  } else {
    Names known;
    for (const Parameter& parameter : schema.parameters) known.push_back(parameter.name);
    throw SyntaxError(expr.column, fmt::format("{} has no argument '{}'{}", schema.name, expr.name,
                                               suggestion(expr.name, known)));
  }
}

void resolve_class(Expr& expr) {
  std::string name = lowercase(expr.name);
  const auto members = expr.args.empty() ? find_class(name) : std::nullopt;
  if (!members) {
    throw SyntaxError(expr.column,
                      "expected a dtype, float, integer, small_int, small_float, number or None");
  }
  // Exports know a dtype by one name, and `float` is a class.
  if (const auto dtype = find_dtype(name); dtype && members == class_of(*dtype)) {
    name = to_string(*dtype);
  }
  become(expr, Expr::Kind::Class, name == "none" ? "None" : name, *members);
}

const Function& resolve_function(Expr& expr) {
  expr.name = lowercase(expr.name);
  const auto all = functions();
  const auto found = std::ranges::find_if(all, [&](const Function& function) {
    return function.name == expr.name && function.parameters.size() == expr.args.size();
  });
  if (found != all.end()) {
    expr.index = static_cast<uint32_t>(found - all.begin());
    return *found;
  }
  Names known;
  for (const Function& function : all) {
    known.emplace_back(function.name);
    if (function.name != expr.name) continue;
    throw SyntaxError(expr.column,
                      expr.name + " takes " + count_of(function.parameters.size(), "argument"));
  }
  throw SyntaxError(expr.column,
                    "there is no function '" + expr.name + "'" + suggestion(expr.name, known));
}

bool may_be_tensor(const Expr& argument, const Schema& schema) {
  if (argument.index >= schema.parameters.size()) return argument.name == "inputs";
  const Type::Base base = schema.parameters[argument.index].type.base;
  return base == Type::Base::Tensor || base == Type::Base::Other;
}

void resolve_in_place(Expr& expr, const Schema& schema, const Names& variables) {
  if (expr.kind == Expr::Kind::Literal) return;
  if (expr.kind != Expr::Kind::Apply) return resolve_name(expr, schema, variables);
  const Function& function = resolve_function(expr);
  for (size_t i = 0; i < expr.args.size(); ++i) {
    Expr& arg = expr.args[i];
    const char wanted = function.parameters[i];
    wanted == 'c' ? resolve_class(arg) : resolve_in_place(arg, schema, variables);
    const bool is_argument = arg.kind == Expr::Kind::Argument;
    if (wanted == 'a' && !is_argument) throw SyntaxError(arg.column, "expected an argument's name");
    if (wanted == 't' && !(is_argument && may_be_tensor(arg, schema))) {
      throw SyntaxError(arg.column, "expected the name of a tensor argument");
    }
  }
}

void find_variables(const Expr& expr, const Schema& schema, Names& variables) {
  for (const Expr& arg : expr.args) find_variables(arg, schema, variables);
  const std::string name = lowercase(expr.name);
  if (expr.kind == Expr::Kind::Apply || name.size() != 1) return;
  if (std::ranges::count(variables, name) != 0) return;
  if (name != "d" && find_parameter(schema, name)) return;
  if (variables.size() == kMaxVariables) {
    throw SyntaxError(expr.column, fmt::format("a rule may have {} variables", kMaxVariables));
  }
  variables.push_back(name);
}

void for_each_dim(GeneralRule& rule, const auto& visit) {
  for_each_term(rule, [&](Term& term) {
    if (term.kind == Term::Kind::Shard || term.kind == Term::Kind::Broadcast) visit(term.argument);
  });
}

void mark_values_read(const Expr& expr, const Scope& scope, std::vector<bool>& read) {
  if (expr.kind == Expr::Kind::Argument) {
    for (const TensorSpec* tensor : scope.operand(expr.index).tensors)
      read[std::ranges::find(scope.tensors(), tensor) - scope.tensors().begin()] = true;
  }
  // `fits` speaks of a tensor's shares too.
  for (size_t i = 0; i < expr.args.size() && expr.name != "fits"; ++i) {
    if (functions()[expr.index].parameters[i] == 'x') mark_values_read(expr.args[i], scope, read);
  }
}

}  // namespace

std::vector<bool> values_read(const std::vector<Expr>& guard, const Scope& scope) {
  std::vector<bool> read(scope.tensors().size());
  for (const Expr& condition : guard) mark_values_read(condition, scope, read);
  return read;
}

void require_room(const Schema& schema, size_t inputs, size_t outputs) {
  const auto require = [&](size_t items, const std::vector<Parameter>& parameters,
                           const char* noun) {
    size_t most = 0;
    for (const Parameter& parameter : parameters) {
      const Type& type = parameter.type;
      if (type.base == Type::Base::Other || (type.base == Type::Base::Tensor && type.list)) return;
      most += type.base == Type::Base::Tensor ? 1 : 0;
    }
    if (items <= most || parameters.empty()) return;
    throw SyntaxError(
        1, fmt::format("the rule has {}, and {} has {}", count_of(items, noun), schema.name, most));
  };
  require(inputs, schema.parameters, "input");
  require(outputs, schema.returns, "output");
}

Expr resolve(Expr expr, const Schema& schema, const Names& variables) {
  resolve_in_place(expr, schema, variables);
  return expr;
}

GeneralRule resolve(GeneralRule rule, const Schema& schema) {
  require_room(schema, rule.inputs.size(), rule.outputs.size());
  rule.variables.clear();
  for_each_dim(rule, [&](const Expr& dim) { find_variables(dim, schema, rule.variables); });
  for_each_dim(rule, [&](Expr& dim) { resolve_in_place(dim, schema, rule.variables); });
  for (Expr& condition : rule.guard) resolve_in_place(condition, schema, rule.variables);
  return rule;
}

Datum evaluate(const Expr& expr, const Scope& scope, const Variables& variables) {
  switch (expr.kind) {
    case Expr::Kind::Literal:
      return expr.literal.is_number() ? Datum::of(expr.literal.number())
                                      : Datum{.value = &expr.literal};
    case Expr::Kind::Argument: {
      const Operand& operand = scope.operand(expr.index);
      return {operand.numbers, &operand, operand.value, operand.reach};
    }
    case Expr::Kind::Variable:
      return Datum::of(variables[expr.index]);
    case Expr::Kind::Class:
      return Datum::of(expr.index);
    case Expr::Kind::Ranks:
      return Datum::of(scope.ranks());
    case Expr::Kind::Apply: {
      std::array<Datum, kMaxArity> args;
      for (size_t i = 0; i < expr.args.size(); ++i)
        args[i] = evaluate(expr.args[i], scope, variables);
      return functions()[expr.index].apply(scope, args.data());
    }
    case Expr::Kind::Name:
      break;
  }
  throw std::logic_error("the name '" + expr.name + "' was never resolved");
}

}  // namespace shardcheck::rules
