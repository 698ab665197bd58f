#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "audit/subject.h"
#include "base/random.h"

/// Placements and calls to put to the subject. None of them is a claim until it says so.
namespace shardcheck::audit {

/// Returns whether `item` was not there yet.
template <class T>
bool add_new(std::vector<T>& items, const T& item) {
  const bool is_new = std::ranges::find(items, item) == items.end();
  if (is_new) items.push_back(item);
  return is_new;
}

/// Whether the call's tensors have the dimensions and the dtypes for these layouts.
bool suits(const Call& call, const Inputs& inputs);

Inputs all_replicated(const Call& call, const Mesh& mesh);

/// Inputs for one axis that rules most often take: all tensors placed alike, or one argument alone,
/// or all but one.
std::vector<Inputs> plain_inputs(const Call& call);
/// A weight for how likely a rule is to take these inputs: most shard all tensors alike.
double likelihood_of(const Call& call, const Inputs& inputs);
/// Every combination for one axis, or nothing if there are more than `limit`.
std::vector<Inputs> every_input(const Call& call, size_t limit);

/// The rule that has `outer` on its first axes and `inner` on the rest.
Rule nest(const Rule& outer, const Rule& inner);
/// `rule`, which is for one axis, on a random axis of the mesh, with one of `others` on each other.
Rule spread(const Rule& rule, std::span<const Rule> others, const Mesh& mesh, Random& random);

/// `rule` with strided shards for its plain ones, if the sizes divide that way.
std::optional<Rule> with_strides(const Call& call, const Mesh& mesh, Rule rule);

/// `inputs` with P(sum) for every Partial.
Inputs with_sums(Inputs inputs);

/// `inputs` with another placement for one argument, which the subject must then move or refuse.
Inputs disturb(const Call& call, Inputs inputs, Random& random);

/// Other values for an argument that holds no tensor: near ones, and the one that `donor` has.
std::vector<Value> alternatives(const Parameter& parameter, const Value& value, const Value& donor);

}  // namespace shardcheck::audit
