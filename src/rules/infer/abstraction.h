#pragma once

#include <vector>

#include "rules/infer/evidence.h"

namespace shardcheck::rules {

/// One fact, with variables in the place of its dimensions.
struct Sketch {
  const ObservedCall* example;
  uint32_t fact;
  int d;
  /// Resolved, without a guard, and with the fact's own kinds of Partial.
  GeneralRule rule;
};

/// Sketches of the facts that are still worth something. Those that fit the most facts come first.
std::vector<Sketch> sketch_facts(const Evidence& evidence, const Worths& open);

/// The sketch, and the wider patterns that hold on its call too: over several `kinds` of Partial,
/// with inputs that may also be R, and with inputs whose placement does not matter.
std::vector<GeneralRule> widen(const Sketch& sketch, std::span<const Reduction> kinds);

}  // namespace shardcheck::rules
