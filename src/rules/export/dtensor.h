#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "rules/export/examples.h"
#include "rules/library.h"

namespace shardcheck::rules {

struct StrategyOptions {
  /// The rules come before DTensor's own.
  bool replaces = false;
  /// The module can be imported where the operator does not exist.
  bool optional = false;
  /// An example's rule that the entry lacks is written for that call alone.
  bool adds_examples = false;
};

struct Strategy {
  /// A Python function that registers itself with DTensor.
  std::string text;
  /// What the examples' rules lose, one line each. The text has them as comments.
  std::vector<std::string> warnings;
  /// It has no rule, and so replicates every input.
  bool is_empty = true;
};

Strategy dtensor_strategy(const Schema& schema, const Entry& entry,
                          std::span<const Example> examples, const StrategyOptions& options);

/// A module of such functions, with the helpers that they use. It needs PyTorch and nothing else.
std::string dtensor_module(std::string_view strategies);

}  // namespace shardcheck::rules
