#pragma once

#include <vector>

#include "engine/search/contest.h"

namespace shardcheck {

/// The candidates that survived a contest's opening trials, and what finding them cost.
struct Search {
  std::vector<Candidate> survivors;
  int64_t tried = 0;
  /// Combinations that the budget left out. Each may have led to more.
  int64_t skipped = 0;
};

/// The Partial placements that discovery tries on a tensor of `dtype`.
std::vector<Placement> partials_for(DType dtype, const Settings& settings);

/// Searches the input placements of a 1-D mesh. The all-R combination is among the survivors.
Search search_axis(Contest& contest, const Settings& settings);

/// Searches an N-d mesh among the products of each axis's own survivors. These only propose:
/// Partials of different kinds do not commute, and two axes may cut one dimension.
Search search_mesh(Contest& contest, const Settings& settings);

}  // namespace shardcheck
