#include "rules/lookup.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "language/listing.h"
#include "mesh/shards.h"
#include "search/placements.h"

namespace shardcheck::rules {
namespace {

/// Each rule names every output.
constexpr int kMostOutputs = 1 << 20;

/// Where integers are given larger values than usual, `fits` must not take a share for usual.
TensorSpec share_of(const TensorSpec& whole) {
  const DType dtype = whole.dtype;
  double largest = whole.values ? largest_magnitude(*whole.values) : 0;
  if (whole.range) largest = std::max({largest, -whole.range->low, whole.range->high});
  for (const double extra : whole.also) largest = std::max(largest, std::abs(extra));
  if (is_inexact(dtype) || largest <= reach_of(dtype)) return {whole.shape, dtype};
  return {whole.shape, dtype, Range{lowest(dtype), highest(dtype)}};
}

/// The call that `rank` makes under a rule for one axis.
Call local_call(const Operator& op, const Call& call, const Rule& rule, const Mesh& axis,
                int rank) {
  Call local = op.localize({call, axis, rule}, rank).value_or(call);
  for (size_t input = 0; TensorSpec * tensor : local.tensors()) {
    const Layout& layout = rule.inputs[input++];
    // A share keeps to no range. A shard does, and guards read only the extremes of `values`.
    if (has_partial(layout)) *tensor = share_of(*tensor);
    tensor->shape = local_shape(tensor->shape, layout, axis, rank);
  }
  return local;
}

/// Those that place all inputs alike go first, then those with the fewest Partials. Returns how
/// many are dropped.
int64_t keep_plainest(std::vector<Rule>& rules, size_t count) {
  if (rules.size() <= count) return 0;
  std::ranges::stable_sort(rules, {}, [](const Rule& rule) {
    const bool alike =
        std::ranges::adjacent_find(rule.inputs, std::not_equal_to()) == rule.inputs.end();
    return alike ? 0 : std::ranges::count_if(rule.inputs, has_partial);
  });
  const auto dropped = static_cast<int64_t>(rules.size() - count);
  rules.resize(count);
  sort_unique(rules);
  return dropped;
}

class Lookup {
 public:
  Lookup(const Entry& entry, const Operator& op, const Mesh& mesh, std::optional<int> outputs)
      : entry_(entry), op_(op), mesh_(mesh), outputs_(outputs) {}

  Listing run(const Call& call) {
    std::vector<Rule> rules = from_axis(0, call);
    std::erase_if(rules, [](const Rule& rule) {
      const auto is_whole = [](const auto& layout) { return is_replicated(layout.value()); };
      return std::ranges::all_of(rule.inputs, is_replicated) &&
             std::ranges::all_of(rule.outputs, is_whole);
    });
    return {std::move(rules), skipped_};
  }

 private:
  /// With the all-R rule, which is all that an axis of one rank has.
  std::vector<Rule> on_axis(const Call& call, const Mesh& axis) {
    const Site site(op_.schema(), call, axis, outputs_);
    Listing listing = axis.ranks() > 1 ? list_rules(entry_.rules, site) : Listing();
    skipped_ += listing.skipped;
    // The axes multiply their rules, so each gets its root of the limit.
    const auto most = static_cast<size_t>(std::pow(kMostInstances, 1.0 / mesh_.axes()));
    if (mesh_.axes() > 1) skipped_ += keep_plainest(listing.rules, most - 1);
    listing.rules.insert(listing.rules.begin(), replicated_rule(site));
    return std::move(listing.rules);
  }

  /// The rules for this axis and those within it.
  const std::vector<Rule>& from_axis(int axis, const Call& call) {
    const Mesh line({mesh_.size(axis)});
    const auto [known, is_new] = known_.try_emplace({axis, identity_of({call, line})});
    std::vector<Rule>& rules = known->second;
    if (!is_new) return rules;
    if (axis + 1 == mesh_.axes()) return rules = on_axis(call, line);
    for (const Rule& outer : on_axis(call, line)) {
      for (const Rule& inner : within(outer, axis, call)) rules.push_back(nest(outer, inner));
    }
    sort_unique(rules);
    return rules;
  }

  /// The inner axes' rules that hold on the call of each rank along `axis`.
  std::vector<Rule> within(const Rule& outer, int axis, const Call& call) {
    const Mesh line({mesh_.size(axis)});
    Call last = local_call(op_, call, outer, line, 0);
    std::vector<Rule> common = from_axis(axis + 1, last);
    for (int rank = 1; rank < line.ranks(); ++rank) {
      Call local = local_call(op_, call, outer, line, rank);
      if (local == last) continue;
      const std::vector<Rule>& own = from_axis(axis + 1, last = std::move(local));
      std::erase_if(common, [&](const Rule& rule) {
        return !std::ranges::binary_search(own, rule, listed_before);
      });
    }
    return common;
  }

  const Entry& entry_;
  const Operator& op_;
  const Mesh& mesh_;
  std::optional<int> outputs_;
  /// By axis and call: most outer rules leave the same few calls.
  std::map<std::pair<int, std::string>, std::vector<Rule>> known_;
  int64_t skipped_ = 0;
};

}  // namespace

std::optional<Listing> look_up(const Entry& entry, const Operator& op, const Case& instance) {
  const Site site(op.schema(), instance.call, instance.mesh);
  std::optional<int> outputs;
  if (std::ranges::any_of(site.outputs, &Slot::list)) {
    if (entry.output_count) outputs = evaluate(*entry.output_count, site.scope).integer();
    if (!outputs || *outputs < 0 || *outputs > kMostOutputs) return std::nullopt;
  }
  return Lookup(entry, op, instance.mesh, outputs).run(instance.call);
}

}  // namespace shardcheck::rules
