#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "mesh/rule.h"

namespace shardcheck::rules {

/// Concrete rules in listing order, and how many more a limit left out.
struct Listing {
  std::vector<Rule> rules;
  int64_t skipped = 0;
};

/// Concrete rules of one call on one mesh axis, and how they combine.
///
/// Two rules combine if they split different inputs, the second shards none, and each output is R
/// in one of them. What leaves an output R makes no difference to it, so the output takes the
/// other rule's placement, unless the guard of the one that leaves it R reads the values of an
/// input that the other makes a Partial: the shares of a zero are no zeros. Calls that ignore
/// inputs have thousands of rules, and a dozen give all.
class RuleTable {
 public:
  /// It starts with the all-R rule.
  RuleTable(size_t inputs, size_t outputs);

  /// The rule places every output, and has only placements that discovery tries.
  /// `read` is empty, or says for each input whether the rule rests on its values.
  void add(const Rule& rule, const std::vector<bool>& read = {});
  /// Whether it has the rule, or one with R for outputs that this calls P(avg), P(min) or P(max).
  bool implies(const Rule& rule) const;

  /// Adds each rule that those in the table combine to. Returns how many rows a limit left untried.
  int64_t combine();
  /// The rules of the table that combine to this one of it, and that no others combine to.
  std::vector<Rule> factors(const Rule& rule) const;

  /// Without the Partials that an R output implies.
  Listing list() const;

 private:
  /// A letter for each input's placement, marked if its values are read, then the name of the
  /// rewrite.
  using Inputs = std::string;
  /// For each output, a bit for each placement that it takes.
  using Outputs = std::vector<uint32_t>;
  using Row = std::pair<Inputs, Outputs>;

  static Row row_of(const Rule& rule);
  static std::optional<Row> combined(const Row& first, const Row& second);
  /// Returns whether the table grew.
  bool add(const Row& row);
  /// Returns how many are left out.
  int64_t add_rules(const Row& row, std::vector<Rule>& rules) const;
  void add_factors(const Row& row, std::vector<Rule>& factors) const;
  std::optional<std::pair<Row, Row>> split(const Row& row, const Inputs& second) const;

  Inputs whole_;
  std::unordered_map<Inputs, Outputs> rows_;
};

}  // namespace shardcheck::rules
