#pragma once

#include <optional>
#include <span>
#include <string>

#include "engine/open.h"

namespace shardcheck::rules {

/// A bound call on which something, such as a system's rule, passed or failed.
struct LabelledCall {
  Instance instance;
  bool fails = false;
  /// The sharded dimension, if the condition may speak of it as `d`. Give it for all or for none.
  std::optional<int> d;
};

/// The simplest condition that holds on every failing call and on no passing one, such as
/// "not even(self, d)" or "alpha < 0 or self is uint8". It is empty if no call passes. There is
/// none if the calls are too few to tell it from chance, or if no short one fits.
std::optional<std::string> failing_condition(const Schema& schema,
                                             std::span<const LabelledCall> calls);

}  // namespace shardcheck::rules
