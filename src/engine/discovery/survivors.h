#pragma once

#include <vector>

#include "engine/runner.h"

namespace shardcheck {

/// The candidates that survived the opening trials, and what finding them cost.
struct Survivors {
  std::vector<Candidate> survivors;
  int64_t tried = 0;
  /// Combinations that the budget left out. Each may have led to more.
  int64_t skipped = 0;

  /// Screens one candidate, and keeps it if it stands. Returns whether its shapes are viable.
  bool try_out(TrialRunner& runner, Rule rule, OutputOptions options) {
    ++tried;
    Candidate candidate = runner.enter(std::move(rule), std::move(options));
    runner.screen(candidate);
    const bool viable = !candidate.is_misshapen;
    if (candidate.stands()) survivors.push_back(std::move(candidate));
    return viable;
  }
};

/// Searches the input placements of a 1-D mesh. The all-R combination is among the survivors.
Survivors search_axis(TrialRunner& runner, const Settings& settings);

/// Searches an N-d mesh among the products of each axis's own survivors. These only propose:
/// Partials of different kinds do not commute, and two axes may cut one dimension.
Survivors search_mesh(TrialRunner& runner, const Settings& settings);

}  // namespace shardcheck
