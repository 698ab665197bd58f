#pragma once

#include <rapidcheck/Shrinkable.h>

#include <functional>

#include "search/moves.h"

namespace shardcheck {

struct Minimising {
  Aspects aspects = kEverything;
  /// Whether a move that has failed is tried again after another has succeeded. A slow oracle
  /// cannot afford that.
  bool retries = true;
  /// The search ends once this is false.
  std::function<bool()> has_budget = [] { return true; };
  /// Moves lead only to cases for which this holds.
  std::function<bool(const Case&)> is_valid = [](const Case&) { return true; };
};

/// `example` with the simplifying moves as its shrinks. The schema must outlive it.
rc::Shrinkable<Case> shrinkable(Case example, const Schema& schema, const Minimising& minimising);

/// The plainest case that simplifying moves lead to from `example`, by way of cases that all
/// `satisfy`. That is asked once for each, and the last one that does is the result.
Case minimise(Case example, const Schema& schema, const std::function<bool(const Case&)>& satisfies,
              const Minimising& minimising = {});

}  // namespace shardcheck
