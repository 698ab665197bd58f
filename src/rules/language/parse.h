#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "rules/language/factors.h"
#include "rules/language/syntax.h"

namespace shardcheck::rules {

/// These three read one line, and throw a SyntaxError.
Expr parse_expr(std::string_view text);
GeneralRule parse_general_rule(std::string_view text);
/// Takes JAX's `m k, k n -> m n` or Shardy's `([i, k], [k, j])->([i, j])`, and after either one
/// `{i=2}`, `reduction={k}`, `need_replication={k}` and `permutation={k}`.
FactorRule parse_factor_rule(std::string_view text);

/// Reads a rules file. Throws an InputError that starts with "source:line:column".
std::vector<Section> parse_rules_file(std::string_view text, std::string_view source);

/// Runs `read`, and rethrows its SyntaxError as an InputError that starts with the position.
void at_line(std::string_view source, int line, const std::function<void()>& read);

/// Whether the text names factors and not placements.
bool is_factor_notation(std::string_view text);

}  // namespace shardcheck::rules
