#pragma once

#include <string>
#include <vector>

#include "audit/subject.h"

namespace shardcheck::audit {

/// Statements on which a fault may depend, such as "self is bool" or "a shard is empty". They tell
/// one cause of failure from another, and tell the reader when a rule fails.
using Facts = std::vector<std::string>;

bool has_fact(const Facts& facts, const std::string& fact);
bool has_facts(const Facts& facts, const Facts& wanted);
Facts common_facts(Facts some, const Facts& others);

std::string mesh_fact(const Mesh& mesh);
/// Broad facts come before narrow ones.
Facts facts_of(const Schema& schema, const Call& call);
/// What the placements add to the facts of the call.
Facts placement_facts(const Call& call, const Mesh& mesh, const Inputs& inputs);
/// Both.
Facts facts_of(const Schema& schema, const Placed& placed);

bool has_empty_shard(const Placed& placed);

/// The dtypes of a call, coarsely: "floating-point, uint8".
std::string dtype_families(const Call& call);

/// The kinds of redistribution that lead from one set of inputs to the other: "R to P(sum)".
std::string moves_between(const Inputs& from, const Inputs& to);

enum class Dims : uint8_t { Dropped, Kept };

/// A rule without its dimensions and the lengths of its lists: "S, R -> P(sum)". A rule for several
/// mesh axes has a form for each axis that does not just replicate.
std::vector<std::string> forms_of(const Call& call, const Rule& rule, Dims dims = Dims::Dropped);
std::string form_of(const Call& call, const Rule& rule, Dims dims = Dims::Dropped);

/// A user is told of each rule that is wrong. Among the system's own, one stands for its form.
inline Dims dims_for(const Subject& subject) {
  return subject.stock_digest().empty() ? Dims::Kept : Dims::Dropped;
}

}  // namespace shardcheck::audit
