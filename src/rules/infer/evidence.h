#pragma once

#include <deque>
#include <vector>

#include "language/instantiate.h"
#include "language/table.h"
#include "rules/attack/attack.h"
#include "rules/infer/degenerate.h"
#include "rules/infer/spellings.h"
#include "search/explain.h"

namespace shardcheck::rules {

/// A fact is a concrete rule that holds on one call, and that no others combine to. FactIds are
/// numbered across all calls.
using FactIds = std::vector<uint32_t>;
/// By fact. A copy in which the explained facts are set to 0 says what is left to gain.
using Worths = std::vector<float>;

/// A call, and what discovery found on it.
class ObservedCall {
 public:
  ObservedCall(const Schema& schema, const Observation& observation, uint32_t first_fact,
               int output_count, bool is_ordinary);
  ObservedCall(const ObservedCall&) = delete;
  ObservedCall& operator=(const ObservedCall&) = delete;
  ~ObservedCall() = default;

  enum class Fit : uint8_t { Silent, Good, Bad };

  /// Whether all that `pattern` says of the call with this `d` holds. If so, its facts are added
  /// to `facts`. The guard is not asked.
  Fit fit(const GeneralRule& pattern, int d, FactIds& facts) const;

  const Case& instance() const { return instance_; }
  const Site& site() const { return site_; }

  bool is_ordinary() const { return is_ordinary_; }
  int output_count() const { return output_count_; }
  /// The facts, in their plain forms; the first of them is number `first_fact()`.
  const std::vector<Rule>& rules() const { return rules_; }
  uint32_t first_fact() const { return first_fact_; }

 private:
  Fit fit(const Rule& rule, FactIds& facts) const;

  Case instance_;
  int output_count_;
  Site site_;
  uint32_t first_fact_;
  bool is_ordinary_;
  bool has_empty_input_;
  /// Whether discovery ran to its end, so that a rule that it does not list is false.
  bool is_complete_;
  RuleTable holding_;
  RuleTable undecided_;
  std::vector<Rule> refuted_;
  std::vector<Rule> rules_;
};

/// The traits of each call, or of each dimension of each call.
struct Rows {
  Vocabulary vocabulary;
  TraitTable table{vocabulary};
  /// For each row, the call and `d`.
  std::vector<std::pair<const ObservedCall*, int>> places;
};

/// A rule without a guard, and how it fares on each row of the evidence so far.
struct Pattern {
  GeneralRule rule;
  const Rows* rows;
  Bits good;
  Bits bad;
  /// The facts of all good rows, and where each row's end.
  FactIds facts;
  std::vector<uint32_t> ends;

  /// Tries the rule on the rows that it has not met.
  void update();
  const TraitTable& table() const { return rows->table; }
  std::span<const uint32_t> facts_of(size_t row) const {
    return {facts.begin() + (row == 0 ? 0 : ends[row - 1]), facts.begin() + ends[row]};
  }
};

/// The calls that inference learns from.
class Evidence {
 public:
  /// The operator must outlive it.
  Evidence(const Operator& op, std::span<const Observation> observations);

  /// Ignores a call on a mesh of several axes, and one on which nothing was judged. `weight` says
  /// how much its facts matter; it is 1 for an observed call.
  void add(const Observation& observation, float weight);

  bool is_ordinary(const Case& instance) const { return ordinary_(instance); }

  const Schema& schema() const { return op_.schema(); }
  const Spellings& spellings() const { return spellings_; }
  const std::deque<ObservedCall>& cases() const { return cases_; }
  const CallSet& identities() const { return identities_; }
  /// What it is worth to explain each fact.
  const Worths& worths() const { return worths_; }
  /// That of the ordinary calls.
  double total_weight() const { return total_weight_; }

  const Rows& rows_for(const GeneralRule& rule) const {
    return rule.variables.empty() ? calls_ : dims_;
  }

 private:
  const Operator& op_;
  OrdinaryTensors ordinary_;
  Spellings spellings_;
  std::deque<ObservedCall> cases_;
  CallSet identities_;
  Worths worths_;
  float total_weight_ = 0;
  Rows calls_;
  Rows dims_;
};

}  // namespace shardcheck::rules
