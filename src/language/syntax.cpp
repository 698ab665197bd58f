#include "language/syntax.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "base/text.h"

namespace shardcheck::rules {
namespace {

/// The levels of precedence.
constexpr int kOr = 0;
constexpr int kAnd = 1;
constexpr int kNot = 2;
constexpr int kComparison = 3;
constexpr int kSum = 4;
constexpr int kProduct = 5;
constexpr int kSign = 6;
constexpr int kPrimary = 7;

int precedence(const Expr& expr) {
  const std::string& name = expr.name;
  if (expr.kind != Expr::Kind::Apply || name == "[]") return kPrimary;
  if (name == "or") return kOr;
  if (name == "and") return kAnd;
  if (name == "not") return kNot;
  if (name == "+" || name == "-") return expr.args.size() == 1 ? kSign : kSum;
  if (name == "*" || name == "%") return kProduct;
  const bool is_word = name == "in" || name == "not in" || name == "is" || name == "is not";
  return is_word || std::isalpha(static_cast<unsigned char>(name[0])) == 0 ? kComparison : kPrimary;
}

std::string operand(const Expr& expr, int least, ExprWriter spell) {
  return precedence(expr) < least ? "(" + spell(expr) + ")" : spell(expr);
}

std::string to_string(const Term& term) {
  // In the order of `Term::Kind`.
  constexpr std::array kForms = {
      "R",      "S({})", "broadcast({})", "S(unit)", "P({})", "P(opposite({}))",
      "P(any)", "any",   "None",          "_"};
  if (term.kind == Term::Kind::Fixed) return to_string(term.placement);
  const int32_t factor = term.placement.split_factor;
  const char* form = factor == 1 ? kForms.at(static_cast<size_t>(term.kind)) : "_S({}, {})";
  return fmt::format(fmt::runtime(form), to_string(term.argument), factor);
}

template <class Items>
std::string listed(const Items& items) {
  return join(items, ", ", [](const auto& item) { return std::string(to_string(item)); });
}

std::string placements(const GeneralRule& rule) {
  const std::string text(trim(listed(rule.inputs) + " -> " + listed(rule.outputs)));
  return rule.rewrite.empty() ? text : text + " with " + rule.rewrite;
}

std::string clauses(const GeneralRule& rule) {
  std::string text;
  if (!rule.kinds.empty()) text = " for " + rule.kind_variable + " in " + listed(rule.kinds);
  return rule.guard.empty() ? text : text + " if " + to_string(rule.guard);
}

}  // namespace

int axes_of(const GeneralRule& rule) {
  size_t axes = 1;
  for (const auto* items : {&rule.inputs, &rule.outputs}) {
    for (const Item& item : *items) axes = std::max(axes, item.choices[0].size());
  }
  return static_cast<int>(axes);
}

bool mentions(const Expr& expr, std::string_view name) {
  return expr.name == name ||
         std::ranges::any_of(expr.args, [&](const Expr& arg) { return mentions(arg, name); });
}

bool is_operator(const Expr& expr) { return precedence(expr) != kPrimary; }

std::string spell_operator(const Expr& expr, ExprWriter spell) {
  if (expr.name == "[]") return spell(expr.args[0]) + "[" + spell(expr.args[1]) + "]";
  const int level = precedence(expr);
  if (level == kNot) return "not " + operand(expr.args[0], level, spell);
  if (level == kSign) return "-" + operand(expr.args[0], kPrimary, spell);
  return fmt::format("{} {} {}", operand(expr.args[0], level == kComparison ? kSum : level, spell),
                     expr.name, operand(expr.args[1], level + 1, spell));
}

std::string spell_guard(const std::vector<Expr>& guard, ExprWriter spell) {
  const int least = guard.size() == 1 ? kOr : kAnd;
  return join(guard, " and ", [&](const Expr& part) { return operand(part, least, spell); });
}

std::string to_string(const Expr& expr) {
  if (expr.kind == Expr::Kind::Literal) return to_string(expr.literal);
  if (expr.kind != Expr::Kind::Apply) return expr.name;
  if (expr.name == "[]" || is_operator(expr)) return spell_operator(expr, to_string);
  return expr.name + "(" + listed(expr.args) + ")";
}

std::string to_string(const Item& item) {
  const std::string text = join(item.choices, "|", [](const std::vector<Term>& terms) {
    const std::string axes = join(terms, ", ", [](const Term& term) { return to_string(term); });
    return terms.size() == 1 ? axes : "[" + axes + "]";
  });
  return item.each ? text + "..." : text;
}

std::string to_string(const GeneralRule& rule) { return placements(rule) + clauses(rule); }

std::string to_string(const Section& section) {
  std::string text;
  for (const auto& heading : section.operators) text += heading.name + "\n";
  if (section.output_count) text += "  outputs = " + to_string(*section.output_count) + "\n";
  size_t width = 0;
  for (const GeneralRule& rule : section.rules) width = std::max(width, placements(rule).size());
  for (const GeneralRule& rule : section.rules) {
    const std::string line = fmt::format("{:{}} {}", placements(rule), width, clauses(rule));
    text += fmt::format("  {}\n", trim(line));
  }
  return text;
}

}  // namespace shardcheck::rules
