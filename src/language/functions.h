#pragma once

#include <span>
#include <string_view>

#include "language/scope.h"

namespace shardcheck::rules {

/// The value of an expression. A condition is 1 or 0.
struct Datum {
  Interval numbers;
  /// The argument, if the expression is one.
  const Operand* operand = nullptr;
  /// An argument's or a literal's value.
  const Value* value = nullptr;
  /// As an operand's, and carried through `+`, `-` and `*`.
  Interval reach;

  static Datum of(double number) {
    return {.numbers = {number, number}, .reach = {number, number}};
  }
  bool is_true() const { return numbers.low > 0 || numbers.high < 0; }
  /// Nothing unless it is one small whole number.
  std::optional<int> integer() const {
    const double number = numbers.low;
    if (number != numbers.high || std::abs(number) > 1e9 || number != std::floor(number)) return {};
    return static_cast<int>(number);
  }
};

/// A word or an operator of the guards' closed vocabulary.
struct Function {
  std::string_view name;
  /// One letter for each parameter: `t` a tensor argument, `a` any argument, `c` a class of
  /// dtypes, and `x` any value.
  std::string_view parameters;
  Datum (*apply)(const Scope&, const Datum* args);
};

inline constexpr size_t kMaxArity = 2;

std::span<const Function> functions();

/// The members of "float", "int64", "None" or another class that may follow `is`.
std::optional<uint32_t> find_class(std::string_view name);

}  // namespace shardcheck::rules
