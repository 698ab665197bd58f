#pragma once

#include <deque>
#include <set>
#include <string>
#include <vector>

#include "rules/infer/evidence.h"

namespace shardcheck::rules {

/// A pattern with a guard under which it holds on all the evidence that it was fitted to.
struct Conjecture {
  enum class State : uint8_t {
    Untested,
    Survived,
    /// Too few other calls satisfy its guard to test it.
    Untestable,
    Refuted,
  };

  Pattern* pattern;
  Guard guard;
  GeneralRule rule;
  State state = State::Untested;
  bool thoroughly = false;
  /// The calls that it survived and was not fitted to, and their informative trials.
  int calls = 0;
  int trials = 0;
};

/// Covers the facts of growing evidence with few rules.
class Learner {
 public:
  /// A rule must explain facts that have `least_share` of the worth of all. The evidence must
  /// outlive the learner.
  Learner(const Evidence& evidence, std::vector<Reduction> kinds, double least_share)
      : evidence_(evidence), kinds_(std::move(kinds)), least_share_(least_share) {}

  /// New conjectures for the facts that the standing ones leave unexplained.
  std::vector<Conjecture*> propose();

  /// Some calls of the evidence on which the conjecture holds, and some on which its pattern fails
  /// and only one trait of its guard does.
  std::vector<Case> examples_of(const Conjecture& conjecture) const;
  std::vector<Case> near_misses_of(const Conjecture& conjecture) const;

  /// Up to `count` calls whose facts no conjecture explains, the worthier ones more often.
  std::vector<Case> unexplained(int count);

  /// The survivors that are worth a line, the common cases first.
  std::vector<Conjecture*> conclude();

 private:
  void catch_up();
  double least_gain() const;
  /// What each fact is worth, or 0 if a standing conjecture explains it.
  Worths open_facts() const;
  /// How many times that a rule must gain. Long guards are hard to read, and often fit by luck.
  double price_of(const Pattern& pattern, const Guard& guard) const;
  void collect_patterns(const Worths& open);
  Bits rows_of(const Conjecture& conjecture) const;
  void add_some(const Pattern& pattern, const Bits& rows, int count,
                std::vector<Case>& calls) const;
  GeneralRule rule_of(const Pattern& pattern, const Guard& guard) const;
  /// What the rows' facts are still worth.
  static double gain(const Pattern& pattern, const Bits& rows, const Worths& open);
  static void explain(const Pattern& pattern, const Bits& rows, Worths& open);

  const Evidence& evidence_;
  std::vector<Reduction> kinds_;
  double least_share_;
  std::deque<Pattern> patterns_;
  std::deque<Conjecture> conjectures_;
  /// The texts of both.
  std::set<std::string> known_patterns_;
  std::set<std::string> known_rules_;
};

}  // namespace shardcheck::rules
