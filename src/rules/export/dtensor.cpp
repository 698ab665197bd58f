#include "rules/export/dtensor.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>

#include "base/text.h"
#include "language/functions.h"
#include "rules/embedded.h"

namespace shardcheck::rules {
namespace {

std::string python(const Expr& expr);

std::string quoted(std::string_view text) { return fmt::format("{:?}", text); }

std::string python_literal(const Value& value) {
  if (value.is<std::string>()) return quoted(lowercase(value.as<std::string>()));
  return value.is<double>() && std::isinf(value.as<double>()) ? "math.inf" : to_string(value);
}

std::string python_application(const Expr& expr) {
  const std::string& name = expr.name;
  const auto& args = expr.args;
  if (name == "is") return fmt::format("is_a({}, {})", python(args[0]), python(args[1]));
  if (name == "is not") return fmt::format("is_no({}, {})", python(args[0]), python(args[1]));
  if (name == "[]" || is_operator(expr)) return spell_operator(expr, python);
  // A function of a dimension alone reads the rest from the call.
  const bool needs_call = args.size() == 1 && functions()[expr.index].parameters == "x" &&
                          name != "abs" && name != "finite";
  return fmt::format("{}({}{})", name == "len" ? "length" : name, needs_call ? "call, " : "",
                     join(args, ", ", python));
}

std::string python(const Expr& expr) {
  switch (expr.kind) {
    case Expr::Kind::Literal:
      return python_literal(expr.literal);
    case Expr::Kind::Argument:
      return fmt::format("call[{}]", quoted(expr.name));
    case Expr::Kind::Class:
      return quoted(expr.name);
    case Expr::Kind::Ranks:
      return "call.ranks";
    case Expr::Kind::Apply:
      return python_application(expr);
    case Expr::Kind::Variable:
    case Expr::Kind::Name:
      break;
  }
  return expr.name;
}

std::string python_term(const Term& term) {
  // In the order of `Term::Kind`.
  constexpr std::array kForms = {"replicate",   "shard({}{})",   "broadcast({})",
                                 "unit_shard",  "partial(kind)", "partial(opposite(kind))",
                                 "any_partial", "anything",      "absent",
                                 "absent"};
  if (term.placement.is_partial())
    return fmt::format("partial({})", quoted(to_string(term.placement.reduction)));
  const bool from_back = term.argument.name == "-" && term.argument.args.size() == 1;
  return fmt::format(fmt::runtime(kForms.at(static_cast<size_t>(term.kind))), python(term.argument),
                     from_back ? ", from_back=True" : "");
}

std::string python_items(const std::vector<Item>& items) {
  return join(items, ", ", [](const Item& item) {
    const std::string terms =
        join(item.choices, ", ", [](const auto& choice) { return python_term(choice[0]); });
    return item.choices.size() == 1 ? terms : "either(" + terms + ")";
  });
}

/// The item of the tensor parameter with this name, if the rule has one.
const Item* item_for(const GeneralRule& rule, const Schema& schema, std::string_view name) {
  size_t position = 0;
  for (const Parameter& parameter : schema.parameters) {
    if (parameter.type.base != Type::Base::Tensor) continue;
    if (parameter.name == name && position < rule.inputs.size()) return &rule.inputs[position];
    ++position;
  }
  return nullptr;
}

bool may_shard(const Item& item, int64_t dim) {
  return std::ranges::any_of(item.choices, [&](const std::vector<Term>& choice) {
    const Term& term = choice[0];
    if (term.kind != Term::Kind::Shard) return term.kind == Term::Kind::Any;
    return term.argument.kind != Expr::Kind::Literal || term.argument.literal == Value(dim);
  });
}

/// Whether the rule may deal out the groups of a convolution, by its channels and its filters.
bool may_cut_groups(const GeneralRule& rule, const Schema& schema) {
  const Item* input = item_for(rule, schema, "input");
  const Item* weight = item_for(rule, schema, "weight");
  if (schema.find("groups") == nullptr || input == nullptr || weight == nullptr) return false;
  const bool has_one_group = std::ranges::any_of(
      rule.guard, [](const Expr& condition) { return to_string(condition) == "groups == 1"; });
  const bool same_dim = input->choices.size() == 1 &&
                        input->choices[0][0].kind == Term::Kind::Shard &&
                        to_string(*input) == to_string(*weight);
  return !has_one_group && !same_dim && may_shard(*input, 1) && may_shard(*weight, 0);
}

/// Why a DTensor strategy cannot state the rule; empty if it can.
std::string_view obstacle_to(const GeneralRule& rule, const Schema& schema) {
  if (!rule.rewrite.empty()) return "a strategy cannot rewrite arguments";
  if (axes_of(rule) > 1) return "a strategy is written for one mesh dimension";
  if (may_cut_groups(rule, schema)) return "a strategy cannot make the number of groups local";
  std::string_view obstacle;
  bool shards = false;
  for_each_term(rule, [&](const Term& term) {
    if (term.kind == Term::Kind::Unclaimed) obstacle = "a strategy places every output";
    if (term.placement.split_factor != 1) obstacle = "a strategy has no strided shards";
    shards |= term.kind == Term::Kind::Shard || term.kind == Term::Kind::UnitShard;
  });
  const bool spells_sizes = std::ranges::any_of(schema.parameters, [](const Parameter& parameter) {
    // Group norm spells its input's sizes as integers.
    return parameter.role == Role::Shape || parameter.name == "HxW";
  });
  return shards && spells_sizes ? "a strategy cannot make size arguments local" : obstacle;
}

std::string python_rule(const GeneralRule& rule, const Schema& schema) {
  std::string indent = "    ";
  std::string text = fmt::format("{}# {}\n", indent, to_string(rule));
  if (const auto obstacle = obstacle_to(rule, schema); !obstacle.empty()) {
    return text + fmt::format("{}# is left out: {}.\n", indent, obstacle);
  }
  const auto open = [&](const std::string& header) {
    text += indent + header + ":\n";
    indent += "    ";
  };
  for (const std::string& variable : rule.variables) open("for " + variable + " in call.dims");
  if (!rule.guard.empty()) open("if " + spell_guard(rule.guard, python));
  if (!rule.kinds.empty()) {
    open("for kind in [" +
         join(rule.kinds, ", ", [](Reduction kind) { return quoted(to_string(kind)); }) + "]");
  }
  return text + fmt::format("{}yield [{}], [{}]\n", indent, python_items(rule.inputs),
                            python_items(rule.outputs));
}

bool is_word_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

bool uses_word(std::string_view text, std::string_view word) {
  for (size_t at = text.find(word); at != std::string_view::npos; at = text.find(word, at + 1)) {
    const size_t end = at + word.size();
    if ((at == 0 || !is_word_letter(text[at - 1])) &&
        (end == text.size() || !is_word_letter(text[end])))
      return true;
  }
  return false;
}

}  // namespace

std::string dtensor_strategy(const Schema& schema, const Entry& entry) {
  std::string function = schema.name;
  std::ranges::replace_if(function, [](char letter) { return !is_word_letter(letter); }, '_');
  const std::string count =
      entry.output_count ? ", outputs=lambda call: " + python(*entry.output_count) : "";
  std::vector<std::string> dims;
  for (const Parameter& parameter : schema.parameters) {
    if (parameter.role == Role::Dim) dims.push_back(quoted(parameter.name));
  }
  std::string text =
      fmt::format("\n\n@strategy({}{}{})\ndef {}(call: Call) -> Rules:\n", quoted(schema.name),
                  dims.empty() ? "" : ", dims=[" + join(dims, ", ") + "]", count, function);
  for (const GeneralRule& rule : entry.rules) text += python_rule(rule, schema);
  return text.find("    yield [") == std::string::npos ? text + "    yield from ()\n" : text;
}

std::string dtensor_module(std::string_view strategies) {
  // The runtime defines each function before its users, so going upward finds all that are used.
  constexpr std::string_view kGap = "\n\n\n";
  std::string_view runtime = dtensor_runtime()[0].text;
  runtime.remove_suffix(1);
  std::string text = "\n" + std::string(strategies);
  for (size_t gap = runtime.rfind(kGap); gap != std::string_view::npos; gap = runtime.rfind(kGap)) {
    const std::string_view block = runtime.substr(gap);
    const std::string_view head = block.substr(kGap.size(), block.find('(') - kGap.size());
    if (!head.starts_with("def ") || uses_word(text, head.substr(4))) text.insert(0, block);
    runtime.remove_suffix(block.size());
  }
  return std::string(runtime) + text;
}

}  // namespace shardcheck::rules
