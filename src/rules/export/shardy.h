#pragma once

#include <span>
#include <string>

#include "language/factors.h"
#include "rules/library.h"

namespace shardcheck::rules {

/// An operator's rules for one call, in factor notation.
struct FactorExport {
  FactorRule rule;
  /// The general rules that apply to the call and that factors cannot state.
  std::vector<std::string> left_out;

  size_t shardable_factors() const { return rule.sizes.size() - rule.need_replication.size(); }
};

/// A factor rule has the dimensions and sizes of one call. Runs the kernel once for the outputs'
/// shapes, and throws an InputError if it rejects the call. What is left out is that of two ranks,
/// and of each of `ranks`.
FactorExport to_factors(const Operator& op, const Entry& entry, const Call& call,
                        std::span<const int> ranks = {});

/// Of the calls that `settings` draws, a plain one that shows the most factors.
std::optional<Call> telling_call(const Operator& op, const Entry& entry, const Settings& settings);

/// "#sdy.op_sharding_rule<([i, k], [k, j])->([i, j]) {i=8, j=16, k=8} reduction={k}>".
std::string shardy_text(const FactorRule& rule);
/// The arguments of `def_partition`: "sharding_rule='i k, k j -> i j', reduction_factors=('k',)".
std::string jax_text(const FactorRule& rule);

}  // namespace shardcheck::rules
