#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "op/registry.h"
#include "rules/infer/infer.h"

namespace shardcheck::rules {

/// One operator's general rules, resolved against its schema.
struct Entry {
  std::vector<GeneralRule> rules;
  std::optional<Expr> output_count;
};

/// General rules by the full names of their operators.
class Library {
 public:
  /// Adds a file's rules. Throws an InputError that starts with "source:line:column".
  void add(std::string_view text, std::string_view source, const Registry& registry);

  /// In the order of the files.
  const std::vector<std::string>& operators() const { return operators_; }
  /// Null if no file has a heading for the operator.
  const Entry* find(const std::string& op) const;

 private:
  std::vector<std::string> operators_;
  std::map<std::string, Entry> entries_;
};

/// The rules that ship with the program. `registry` holds the built-in operators.
Library builtin_library(const Registry& registry);

/// The inferred rules under one heading.
Section section_of(const std::string& op, const Inference& inference);

}  // namespace shardcheck::rules
