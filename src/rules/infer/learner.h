#pragma once

#include <deque>
#include <set>
#include <string>
#include <vector>

#include "rules/infer/evidence.h"

namespace shardcheck::rules {

/// The fewest calls that a rule must survive and not be fitted to.
inline constexpr int kLeastAttacks = 8;

/// A pattern with a guard under which it holds on all the evidence that it was fitted to.
struct Conjecture {
  const Pattern* pattern;
  Guard guard;
  GeneralRule rule;
  bool is_refuted = false;
  bool thoroughly = false;
  /// The calls that it survived and was not fitted to, and their informative trials.
  int calls = 0;
  int trials = 0;

  /// The rows on which it holds.
  Bits rows() const { return pattern->table().select(guard, pattern->good); }
  /// Some calls of the evidence on which it holds, and some on which its pattern fails and only one
  /// trait of its guard does.
  std::vector<Case> examples() const;
  std::vector<Case> near_misses() const;
};

/// Covers the facts of growing evidence with few rules.
class Learner {
 public:
  /// The evidence must outlive it.
  Learner(const Evidence& evidence, std::vector<Reduction> kinds)
      : evidence_(evidence), kinds_(std::move(kinds)) {}

  /// New conjectures for the facts that the standing ones leave unexplained.
  std::vector<Conjecture*> propose();

  /// Those that have survived enough calls and are worth a line, in the order for reading.
  std::vector<Conjecture*> conclude();

 private:
  void catch_up();
  double least_gain() const;
  /// What each fact is worth, or 0 if a standing conjecture explains it.
  Worths open_facts() const;
  void collect_patterns(const Worths& open);

  const Evidence& evidence_;
  std::vector<Reduction> kinds_;
  std::deque<Pattern> patterns_;
  std::deque<Conjecture> conjectures_;
  /// The texts of both.
  std::set<std::string> known_patterns_;
  std::set<std::string> known_rules_;
};

}  // namespace shardcheck::rules
