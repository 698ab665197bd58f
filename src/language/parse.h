#pragma once

#include <functional>
#include <string_view>
#include <variant>
#include <vector>

#include "language/factors.h"
#include "language/syntax.h"

namespace shardcheck::rules {

/// These two read one line, and throw a SyntaxError.
Expr parse_expr(std::string_view text);
GeneralRule parse_general_rule(std::string_view text);

/// Reads a rules file. Throws an InputError that starts with "source:line:column".
std::vector<Section> parse_rules_file(std::string_view text, std::string_view source);

/// Runs `read`, and rethrows its SyntaxError as an InputError that starts with the position.
void at_line(std::string_view source, int line, const std::function<void()>& read);

/// A general rule, or else one in factor notation. Throws a SyntaxError.
///
/// Factors are JAX's `m k, k n -> m n` or Shardy's `([i, k], [k, j])->([i, j])`. Either may be
/// followed by `{i=2}`, `reduction={k}`, `need_replication={k}` and `permutation={k}`. They may
/// also be written as the arguments of `def_partition`:
/// `sharding_rule='m k, k n -> m n', reduction_factors=('k',)`.
std::variant<GeneralRule, FactorRule> parse_claim(std::string_view text);

}  // namespace shardcheck::rules
