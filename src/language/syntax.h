#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "mesh/placement.h"
#include "op/value.h"

namespace shardcheck::rules {

/// A fault in one line of rule text. Whoever knows the file and the line adds them.
class SyntaxError : public InputError {
 public:
  SyntaxError(int column, const std::string& problem) : InputError(problem), column_(column) {}
  int column() const { return column_; }

 private:
  int column_;
};

/// A dimension or a condition. An operator such as `<=` is a function with that name.
struct Expr {
  /// The parser makes the first three; `resolve` turns each name into one of the rest.
  enum class Kind : uint8_t { Literal, Name, Apply, Argument, Variable, Class, Ranks };

  Kind kind = Kind::Literal;
  std::string name;
  Value literal;
  std::vector<Expr> args;
  int column = 0;
  /// Once resolved: the position of the function, argument or variable, or a class's members.
  uint32_t index = 0;
};

/// What a rule says of a tensor on one mesh axis. Tables of spellings go by the order of `Kind`.
struct Term {
  enum class Kind : uint8_t {
    /// `R` or a Partial of a given kind.
    Fixed,
    Shard,
    /// Sharded along a dimension of the broadcast shape, or R if it is broadcast along it.
    Broadcast,
    /// `S(unit)`: sharded along any dimension of size 1, so that the first rank has it all.
    UnitShard,
    /// `P(k)`, `P(opposite(k))` and `P(any)`.
    SameKind,
    OppositeKind,
    AnyKind,
    Any,
    /// `None`: the call has no such tensor.
    Absent,
    /// `_`.
    Unclaimed,
  };

  Kind kind = Kind::Fixed;
  /// All of a fixed term, and a shard's split factor.
  Placement placement;
  /// The dimension of a shard, or the name of the kind variable.
  Expr argument;
};

/// What a rule says of one tensor, or with `...` of each tensor in a list.
struct Item {
  /// The alternatives between `|`, each with one term for each mesh axis.
  std::vector<std::vector<Term>> choices;
  bool each = false;
};

/// A rule for every call that satisfies its guard.
struct GeneralRule {
  std::vector<Item> inputs;
  std::vector<Item> outputs;
  std::string rewrite;
  /// `for k in sum, avg`.
  std::string kind_variable;
  std::vector<Reduction> kinds;
  /// The conditions that `and` joins.
  std::vector<Expr> guard;

  /// Once resolved: the dimension variables.
  std::vector<std::string> variables;
  int line = 0;
};

/// The rules under one heading of a file.
struct Section {
  struct Heading {
    std::string name;
    int line = 0;
    int column = 0;
  };

  std::vector<Heading> operators;
  /// `outputs = len(split_sizes)`: the length of the list that the operator returns.
  std::optional<Expr> output_count;
  int output_count_line = 0;
  /// The clauses of its `given` lines, each of which is in the guards of the rules below it.
  std::vector<Expr> given;
  std::vector<GeneralRule> rules;
};

template <class AnyRule, class Visit>
void for_each_term(AnyRule& rule, Visit visit) {
  for (auto* items : {&rule.inputs, &rule.outputs}) {
    for (auto& item : *items) {
      for (auto& terms : item.choices) std::ranges::for_each(terms, visit);
    }
  }
}

/// The number of mesh axes that the rule is written for.
int axes_of(const GeneralRule& rule);

/// Whether `name` stands in the expression, as a variable, an argument or a function.
bool mentions(const Expr& expr, std::string_view name);

/// Whether it is written with a sign or a keyword, and not as a name, a call or a subscript.
bool is_operator(const Expr& expr);

/// Writes an expression in some language that has Python's operators.
using ExprWriter = std::string (*)(const Expr&);

/// An operator or a subscript with its operands, which are in parentheses where they need them.
std::string spell_operator(const Expr& expr, ExprWriter spell);
/// "a and b".
std::string spell_guard(const std::vector<Expr>& guard, ExprWriter spell);

std::string to_string(const Expr& expr);
std::string to_string(const Item& item);
inline std::string to_string(const std::vector<Expr>& guard) {
  return spell_guard(guard, to_string);
}
/// "S(d) -> P(avg) if d in dim and even(self, d)".
std::string to_string(const GeneralRule& rule);
/// The headings, then the rules, indented and with their clauses in one column.
std::string to_string(const Section& section);

}  // namespace shardcheck::rules
