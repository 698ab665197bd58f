#include "rules/attack/sweep.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "base/unique.h"
#include "mesh/shards.h"
#include "search/campaign.h"
#include "search/edits.h"
#include "search/probe.h"
#include "search/scale.h"

namespace shardcheck::rules {
namespace {

/// Past this size, none of 8 ranks is left with fewer than three rows.
constexpr int64_t kLastAwkwardSize = 66;
constexpr int64_t kMostSweptElements = 8192;
constexpr int kLargestScale = 100;
/// Rounding errs more at a later index, but a result grows with both the size and the scale.
constexpr int64_t kScaledSize = 16;
constexpr int64_t kMostScaledElements = 1 << 19;
/// How many dimensions are looked at, and how many that the family concerns are enough.
constexpr size_t kMostDimensions = 48;
constexpr int kEnoughDimensions = 12;
constexpr double kEnoughCalls = 96;
constexpr float kWeightOfATinyShard = 3;

/// What the last rank gets of a dimension. `Whole` stands for a rule that shards nothing.
enum class Tail : uint8_t { Empty, One, Two, Short, Even, Whole };

Tail tail_of(int64_t size, int ranks) {
  if (size % ranks == 0 && size > ranks) return Tail::Even;
  return static_cast<Tail>(std::min<int64_t>(chunk(size, ranks, ranks - 1).length, 3));
}

/// One dimension of one call.
struct Swept {
  Call call;
  Dimension dimension;
};

/// Every size at which a last shard can be tiny, and those around the guard's numbers, alone or
/// times the ranks.
std::vector<int64_t> sizes_to_try(int ranks, std::span<const double> landmarks) {
  std::set<int64_t> sizes;
  for (int64_t size = 1; size <= kLastAwkwardSize; ++size) sizes.insert(size);
  std::vector<double> bounds = {static_cast<double>(ranks * ranks)};
  for (const double landmark : landmarks) {
    bounds.insert(bounds.end(), {landmark, landmark * ranks});
  }
  for (const double bound : bounds) {
    if (!(bound > ranks && bound < kMostSweptElements)) continue;
    for (int step = -ranks; step <= 2 * ranks; ++step) sizes.insert(std::llround(bound) + step);
  }
  return {sizes.begin(), sizes.end()};
}

std::vector<Value*> floats_in(Call& call) {
  std::vector<Value*> floats;
  for (Argument& arg : call.args) {
    for_each_leaf(arg.value, [&](Value& leaf) {
      if (leaf.is<double>()) floats.push_back(&leaf);
    });
  }
  return floats;
}

class Sweep {
 public:
  Sweep(const Operator& op, const RuleFamily& family, Variation& variation)
      : op_(op), family_(family), variation_(variation) {
    for (const Mesh& mesh : variation.meshes) add_new(meshes_, mesh);
  }

  std::vector<Case> run(std::span<const Case> starts) {
    std::vector<Case> swept = sweep_sizes(dimensions_of(starts));
    std::vector<Case> with_floats;
    std::ranges::copy_if(starts, std::back_inserter(with_floats),
                         [](Case start) { return !floats_in(start.call).empty(); });
    for (Swept& target : dimensions_of(with_floats)) {
      for (size_t position = 0; position < floats_in(target.call).size(); ++position) {
        if (sweep_scale(target, position, swept)) return swept;
      }
    }
    return swept;
  }

 private:
  /// Sizes by what the last rank gets of them.
  using Tails = std::map<Tail, Case>;

  /// First those of the calls that are nearest to the guard, and that leave room to grow.
  std::vector<Swept> dimensions_of(std::span<const Case> starts) {
    constexpr int64_t kRoomy = 32;
    std::vector<std::tuple<int, int64_t, uint64_t, const Call*>> order;
    for (const Case& start : starts) {
      const int64_t elements = largest_numel(start.call);
      // A dimension's size is one of the conditions that it may yet meet.
      const int distance = std::max(family_.distance(start), 1);
      if (elements > 1)
        order.emplace_back(distance, elements / kRoomy, variation_.draw.bits(), &start.call);
    }
    std::ranges::sort(order);
    std::vector<Swept> dimensions;
    for (const auto& [distance, bulk, lot, call] : order) {
      for (const Dimension& dimension : distinct_dimensions(*call)) {
        if (dimension.size_in(*call) > 1) dimensions.push_back({*call, dimension});
      }
      if (dimensions.size() >= kMostDimensions) break;
    }
    return dimensions;
  }

  std::optional<Case> with_size(const Swept& swept, int64_t size, const Mesh& mesh) const {
    auto changed =
        resized(op_.schema(), {swept.call, mesh}, swept.dimension, size, variation_.checks);
    const int64_t most = std::max(largest_numel(swept.call), kMostSweptElements);
    return changed && largest_numel(changed->call) <= most ? changed : std::nullopt;
  }

  /// Finds the loosest link under which the kernel takes another size.
  bool find_link(Swept& swept) const {
    const bool any_link = variation_.checks == Checks::Everything;
    for (const Link& link : std::span(kLinks).last(any_link ? kLinks.size() : 1)) {
      swept.dimension.link = link;
      const auto doubled = with_size(swept, 2 * swept.dimension.size_in(swept.call), Mesh());
      if (doubled && results_of(op_, doubled->call)) return true;
    }
    return false;
  }

  /// The first of `sizes` with each tail at which the family shards the dimension.
  Tails first_admitted(const Swept& target, TensorList results, const Mesh& mesh,
                       std::span<const int64_t> sizes) const {
    const auto shards_it = [&](const Rule& rule) {
      return std::ranges::any_of(
          rule.inputs[target.dimension.input], [&](const Placement& placement) {
            return placement.is_shard() && placement.dim == target.dimension.dim;
          });
    };
    const auto shards_any = [](const Rule& rule) {
      return std::ranges::any_of(rule.inputs, has_shard);
    };
    Tails found;
    for (const int64_t size : sizes) {
      const Tail tail = tail_of(size, mesh.ranks());
      if (found.contains(tail)) continue;
      auto instance = with_size(target, size, mesh);
      if (!instance || !family_.concerns(*instance)) continue;
      // The results of the call before it was resized tell well enough which inputs are sharded.
      const std::vector<Rule> rules = family_.rules(*instance, results);
      if (!rules.empty() && std::ranges::none_of(rules, shards_any)) {
        return {{Tail::Whole, std::move(*instance)}};
      }
      if (std::ranges::any_of(rules, shards_it)) found.emplace(tail, std::move(*instance));
    }
    return found;
  }

  /// Each tail on each mesh gets a call, and together they meet all the dimensions. What is left of
  /// the budget goes to tiny last shards.
  std::vector<Case> sweep_sizes(std::span<const Swept> dimensions) {
    std::vector<Case> cases;
    std::vector<Option> options;
    uint32_t concerned = 0;
    for (Swept target : dimensions) {
      const auto results = results_of(op_, target.call);
      if (!results || !find_link(target)) continue;
      const size_t known = cases.size();
      for (const Mesh& mesh : meshes_) {
        std::vector<int64_t> sizes = sizes_to_try(mesh.ranks(), variation_.landmarks);
        for (const bool greatest : {false, true}) {
          Tails tails = first_admitted(target, *results, mesh, sizes);
          for (auto& [tail, instance] : tails) {
            const auto kind = static_cast<uint32_t>(
                derive_seed((2 * static_cast<int>(tail)) + int{greatest}, to_string(mesh)));
            options.push_back(
                {{{kind, tail <= Tail::Two ? kWeightOfATinyShard : 1}, {concerned, 1}}});
            cases.push_back(std::move(instance));
          }
          if (tails.empty() || tails.contains(Tail::Whole)) break;
          std::ranges::reverse(sizes);
        }
      }
      if (cases.size() > known && ++concerned == kEnoughDimensions) break;
    }
    std::vector<Case> swept;
    for (const size_t chosen : most_varied(options, kEnoughCalls))
      swept.push_back(std::move(cases[chosen]));
    std::ranges::stable_sort(swept, {}, [](const Case& one) { return largest_numel(one.call); });
    return swept;
  }

  /// Returns whether the float at `position` scales the result, and the family shards the
  /// dimension.
  bool sweep_scale(Swept target, size_t position, std::vector<Case>& swept) const {
    const auto results_at = [&](int whole) {
      *floats_in(target.call)[position] = static_cast<double>(whole);
      return results_of(op_, target.call).value_or(Tensors());
    };
    const Tensors results = results_at(2);
    const Tensors larger = results_at(3);
    const int dim = target.dimension.dim;
    if (results.empty() || larger.empty() || dim >= std::min(results[0].ndim(), larger[0].ndim()) ||
        larger[0].size(dim) <= results[0].size(dim) || !find_link(target)) {
      return false;
    }
    std::vector<int64_t> sizes = sizes_to_try(meshes_.front().ranks(), variation_.landmarks);
    std::ranges::rotate(sizes, std::ranges::find(sizes, kScaledSize));
    const size_t known = swept.size();
    for (int whole = 2; whole <= kLargestScale; ++whole) {
      *floats_in(target.call)[position] = static_cast<double>(whole);
      Tails tails = first_admitted(target, results, meshes_.front(), sizes);
      if (!tails.contains(Tail::Even)) continue;
      const auto scaled = results_of(op_, swept.emplace_back(std::move(tails.at(Tail::Even))).call);
      if (!scaled || scaled->front().numel() > kMostScaledElements) break;
    }
    return swept.size() > known;
  }

  const Operator& op_;
  const RuleFamily& family_;
  std::vector<Mesh> meshes_;
  Variation& variation_;
};

}  // namespace

std::vector<Case> sweep(const Operator& op, const RuleFamily& family, std::span<const Case> starts,
                        Variation& variation) {
  return Sweep(op, family, variation).run(starts);
}

std::vector<Case> small_cases(const Schema& schema, std::span<const Case> instances,
                              Checks checks) {
  constexpr size_t kCalls = 4;
  constexpr size_t kMostSizes = 3;
  constexpr int kLargest = 4;
  std::vector<Mesh> meshes;
  for (const Case& instance : instances) add_new(meshes, instance.mesh);
  std::vector<Case> small;
  for (const Case& instance : instances.first(std::min(kCalls, instances.size()))) {
    auto dimensions = dimensions_by_size(instance.call);
    std::erase_if(dimensions,
                  [&](const Dimension& one) { return one.size_in(instance.call) <= 1; });
    dimensions.resize(std::min(dimensions.size(), kMostSizes));
    for (int number = 0; number < std::pow(kLargest, dimensions.size()); ++number) {
      SizeMap sizes;
      for (int digits = number; const Dimension& one : dimensions) {
        sizes[one.size_in(instance.call)] =
            1 + (std::exchange(digits, digits / kLargest) % kLargest);
      }
      const std::optional<Case> changed = scaled(schema, instance, sizes, checks);
      for (size_t i = 0; changed && i < meshes.size(); ++i)
        small.push_back({changed->call, meshes[i]});
    }
  }
  std::ranges::stable_sort(small, {}, [](const Case& each) { return largest_numel(each.call); });
  return small;
}

}  // namespace shardcheck::rules
