#pragma once

#include <string>
#include <vector>

#include "language/functions.h"
#include "language/syntax.h"

namespace shardcheck::rules {

/// Ties each name to a parameter of `schema`, one of `variables` or a function, whatever its letter
/// case. Throws a SyntaxError.
Expr resolve(Expr expr, const Schema& schema, const std::vector<std::string>& variables = {});

/// The same for a whole rule. Its variables are the single letters in its shards that name no
/// parameter, and `d`.
GeneralRule resolve(GeneralRule rule, const Schema& schema);

/// Throws a SyntaxError if a rule has more items than the operator can have tensors.
void require_room(const Schema& schema, size_t inputs, size_t outputs);

/// The value of a resolved expression.
Datum evaluate(const Expr& expr, const Scope& scope, const Variables& variables = {});

/// For each of the call's tensors, whether a resolved guard asks for its values.
std::vector<bool> values_read(const std::vector<Expr>& guard, const Scope& scope);

}  // namespace shardcheck::rules
