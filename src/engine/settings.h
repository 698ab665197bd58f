#pragma once

#include <cstdint>
#include <vector>

#include "mesh/rule.h"

namespace shardcheck {

inline constexpr int kDefaultTrials = 128;

/// A difference of floats that the user accepts: `absolute + relative * |expected|`. It is for
/// kernels whose rounding cannot be measured.
struct Tolerance {
  double relative = 0;
  double absolute = 0;

  bool operator==(const Tolerance&) const = default;
};

/// How rules are searched for and judged. The same settings always give the same verdicts.
struct Settings {
  uint64_t seed = 0;
  /// The informative trials that a rule must survive to hold.
  int trials = kDefaultTrials;
  Tolerance tolerance;

  /// The Partial kinds that discovery tries.
  std::vector<Reduction> partials{kUsualKinds.begin(), kUsualKinds.end()};
  bool bool_partials = false;
  bool rewrites = false;
  /// The most combinations of input placements that discovery runs for one call.
  int64_t budget = kDefaultBudget;
  /// Off, discovery runs every combination instead of growing them from survivors.
  bool shortcuts = true;

  /// How many calls stand for an open operator.
  int calls = 64;
  /// The meshes and dtypes of those calls. Empty means 2 to 4 ranks, and every dtype.
  std::vector<Mesh> meshes;
  std::vector<DType> dtypes;

  bool operator==(const Settings&) const = default;
};

}  // namespace shardcheck
