#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/open.h"

namespace shardcheck::rules {

/// The verdict on a general rule, or on one factor of a rule in factor notation.
struct GeneralJudgement {
  std::string text;
  /// If it is refuted, its rule is the concrete one that failed, and its counterexample is shrunk.
  Judgement judgement;
};

/// Whether `text` is a rule without variables, guards or factors, as the engine takes it.
bool is_concrete(std::string_view text);

/// Throws an InputError, with the column, unless `text` is a general rule that suits the operator
/// or a rule in factor notation. Runs no kernel.
void validate(const Schema& schema, std::string_view text);

/// Whether it is valid and has an item for each of the operator's tensors, so that it picks this
/// overload among others.
bool suits(const Schema& schema, std::string_view text);

/// Judges a general rule, or each factor of a rule in factor notation, on the `pinned` call or else
/// on calls that satisfy its guard. Throws as `validate` does.
/// A factor that the pinned mesh does not divide is judged on one of `settings.meshes` that does.
std::vector<GeneralJudgement> check_general(const Operator& op, std::string_view text,
                                            const std::optional<Case>& pinned,
                                            const Settings& settings);

}  // namespace shardcheck::rules
