#pragma once

#include "engine/settings.h"
#include "library/tool.h"

namespace shardcheck::library {

struct Tally {
  int calls = 0;
  /// The rules that `discover` finds, and those of them that `lookup` lacks.
  int found = 0;
  int missed = 0;
  /// The other rules that `lookup` gives: refuted, or true but implied by one that it lacks.
  int refuted = 0;
  int implied = 0;

  double recall() const { return found == 0 ? 1 : 1 - static_cast<double>(missed) / found; }
  void add(const Tally& other);
};

/// How `lookup` and `discover` agree on one operator.
struct Score {
  bool has_heading = false;
  Tally all;
  /// The calls in which every dimension has at least two elements.
  Tally plain;
  std::string faults;
  /// What each call lacks, by the number of its missing rules.
  std::multimap<size_t, std::string, std::greater<>> gaps;
};

using Scores = std::map<std::string, Score>;

/// Compares `lookup` with `discover` on the calls that `settings` draw.
Scores measure(const Files& files, const Operators& operators, const Settings& settings);

/// Prints the totals, and the operators that fall short; if `verbose`, all and what they lack.
/// Returns whether `lookup` gave no refuted rule, and 95% of all that `discover` found on ATen.
bool judge(const Scores& scores, bool verbose);

}  // namespace shardcheck::library
