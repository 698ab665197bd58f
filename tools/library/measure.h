#pragma once

#include <map>
#include <string>

#include "engine/settings.h"
#include "rules/library.h"

/// The program behind tools/rules, which compares `lookup` with `discover`.
namespace shardcheck::library {

/// Of the rules that `discover` finds, how many `lookup` gives.
struct Recall {
  int found = 0;
  int given = 0;

  double share() const { return found == 0 ? 1 : static_cast<double>(given) / found; }
  void add(const Recall& other) { *this = {found + other.found, given + other.given}; }
};

/// How `lookup` does on one operator. No call may get a false rule, but only ordinary ones count
/// toward recall.
struct Score {
  int calls = 0;
  int ordinary_calls = 0;
  Recall rules;
  /// Those that shard an input.
  Recall shard_rules;
  /// Each call with the false rules that it gets.
  std::string faults;
  /// Each ordinary call with the rules that it lacks, by their number.
  std::multimap<size_t, std::string, std::greater<>> gaps;
};

/// Runs both on the calls of the built-in operator that `settings` draw.
Score measure(const rules::Library& library, const std::string& name, Settings settings);

}  // namespace shardcheck::library
