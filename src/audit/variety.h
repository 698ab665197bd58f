#pragma once

#include <span>
#include <vector>

#include "calls/features.h"

namespace shardcheck::audit {

/// An experiment that the search could make.
struct Option {
  /// What it would exercise.
  std::vector<Feature> features;
  double price = 1;
};

/// The positions of the options to spend `budget` on, best first. Each is the one that adds most
/// for its price, and a feature is worth less each time that it is chosen. The first `least` are
/// taken whatever they cost.
std::vector<size_t> choose_varied(std::span<const Option> options, double budget, size_t least = 1);

}  // namespace shardcheck::audit
