#include "rules/attack/sweep.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "calls/mutation.h"
#include "calls/roles.h"
#include "calls/safety.h"
#include "mesh/shards.h"

namespace shardcheck::rules {
namespace {

/// Past this size, none of 8 ranks is left with fewer than three rows.
constexpr int64_t kLastAwkwardSize = 66;
constexpr int64_t kMostSweptElements = 8192;
constexpr int kLargestScale = 100;
/// Rounding errs more at a later index, but a result grows with both the size and the scale.
constexpr int64_t kScaledSize = 16;
constexpr double kMostScaledElements = 1 << 19;
/// How many dimensions are looked at, and how many that the thesis concerns are enough.
constexpr size_t kMostDimensions = 48;
constexpr int kEnoughDimensions = 12;
constexpr size_t kEnoughCalls = 96;

/// What the last rank gets of a dimension. `Whole` stands for a rule that shards nothing.
enum class Tail : uint8_t { Empty, One, Two, Short, Even, Whole };

Tail tail_of(int64_t size, int ranks) {
  if (size % ranks == 0 && size > ranks) return Tail::Even;
  return static_cast<Tail>(std::min<int64_t>(chunk(size, ranks, ranks - 1).length, 3));
}

/// Which of the sizes that equal a dimension's own must change with it.
enum class Link : uint8_t { None, FromEnd, Tensors, TensorsAndArguments };

/// One dimension of one input of a call.
struct Dimension {
  Call call;
  size_t input = 0;
  int dim = 0;
  Link link = Link::TensorsAndArguments;

  int64_t size() const { return call.tensors()[input]->shape[dim]; }
};

std::optional<Call> resized(const Schema& schema, const Dimension& dimension, int64_t size) {
  Call call = dimension.call;
  Shape& shape = call.tensors()[dimension.input]->shape;
  const int64_t from = shape[dimension.dim];
  if (dimension.link == Link::FromEnd) {
    const int from_end = shape.size() - dimension.dim;
    for (TensorSpec* tensor : call.tensors()) {
      const int dim = tensor->shape.size() - from_end;
      if (dim >= 0 && tensor->shape[dim] == from) tensor->shape[dim] = size;
    }
  } else if (dimension.link != Link::None) {
    replace_size(schema, call, from, size, dimension.link == Link::TensorsAndArguments);
  }
  shape[dimension.dim] = size;
  return repair(call, dimension.call, kMostSweptElements) ? std::optional(call) : std::nullopt;
}

/// Every size at which a last shard can be tiny, and those around the guard's numbers, alone or
/// times the ranks.
std::vector<int64_t> sizes_to_try(int ranks, const Reach& reach) {
  std::set<int64_t> sizes;
  for (int64_t size = 1; size <= kLastAwkwardSize; ++size) sizes.insert(size);
  std::vector<double> bounds = {static_cast<double>(ranks * ranks)};
  for (const double landmark : reach.landmarks) {
    bounds.insert(bounds.end(), {landmark, landmark * ranks});
  }
  for (const double bound : bounds) {
    if (!(bound > ranks && bound < kMostSweptElements)) continue;
    for (int step = -ranks; step <= 2 * ranks; ++step) sizes.insert(std::llround(bound) + step);
  }
  return {sizes.begin(), sizes.end()};
}

struct Scale {
  /// Among the call's floats.
  size_t position = 0;
  double value = 1;
  /// How many of the result's dimensions it scales.
  int dims = 1;
};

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
  Sweep(const Operator& op, const Thesis& thesis, std::span<const Mesh> meshes, const Reach& reach,
        Draw& draw)
      : op_(op), thesis_(thesis), meshes_(meshes), reach_(reach), draw_(draw) {}

  std::vector<Instance> run(std::span<const Instance> starts) {
    std::vector<Instance> swept = sweep_sizes(dimensions_of(starts));
    std::vector<Instance> with_floats;
    std::ranges::copy_if(starts, std::back_inserter(with_floats),
                         [](Instance start) { return !floats_in(start.call).empty(); });
    for (const Dimension& dimension : dimensions_of(with_floats)) {
      if (sweep_scale(dimension, swept)) break;
    }
    return swept;
  }

 private:
  /// Sizes by what the last rank gets of them.
  using Tails = std::map<Tail, Instance>;
  /// Calls by their tail, whether their size is the greatest with it, and their mesh's position.
  using Kinds = std::map<std::tuple<Tail, bool, size_t>, std::vector<Instance>>;

  /// First those of the calls that are nearest to the guard, and that leave room to grow.
  std::vector<Dimension> dimensions_of(std::span<const Instance> starts) {
    constexpr int64_t kRoomy = 32;
    std::vector<std::tuple<int, int64_t, uint64_t, const Call*>> order;
    for (const Instance& start : starts) {
      const int64_t elements = largest_numel(start.call);
      // A dimension's size is one of the conditions that it may yet meet.
      const int distance = std::max(thesis_.distance(start), 1);
      if (elements > 1) order.emplace_back(distance, elements / kRoomy, draw_.bits(), &start.call);
    }
    std::ranges::sort(order);
    std::vector<Dimension> dimensions;
    for (const auto& [distance, bulk, lot, call] : order) {
      const auto tensors = call->tensors();
      std::set<std::pair<int64_t, int>> seen;
      for (size_t input = 0; input < tensors.size(); ++input) {
        const Shape& shape = tensors[input]->shape;
        for (int dim = 0; dim < shape.size(); ++dim) {
          if (shape[dim] > 1 && seen.emplace(shape[dim], shape.size() - dim).second) {
            dimensions.push_back({*call, input, dim});
          }
        }
      }
      if (dimensions.size() >= kMostDimensions) break;
    }
    return dimensions;
  }

  /// Finds the loosest link under which the kernel takes another size.
  bool find_link(Dimension& dimension) const {
    for (const Link link : {Link::None, Link::FromEnd, Link::Tensors, Link::TensorsAndArguments}) {
      if (!reach_.wild && link != Link::TensorsAndArguments) continue;
      dimension.link = link;
      const auto call = resized(op_.schema(), dimension, 2 * dimension.size());
      if (call && (reach_.wild || is_safe_change(dimension.call, *call)) &&
          results_of(op_, *call)) {
        return true;
      }
    }
    return false;
  }

  /// The first of `sizes` with each tail at which the thesis shards the dimension.
  Tails first_admitted(const Dimension& dimension, TensorList results, const Mesh& mesh,
                       std::span<const int64_t> sizes) const {
    const auto shards_it = [&](const Rule& rule) {
      return std::ranges::any_of(rule.inputs[dimension.input], [&](const Placement& placement) {
        return placement.is_shard() && placement.dim == dimension.dim;
      });
    };
    const auto shards_any = [](const Rule& rule) {
      return std::ranges::any_of(rule.inputs, has_shard);
    };
    Tails found;
    for (const int64_t size : sizes) {
      const Tail tail = tail_of(size, mesh.ranks());
      if (found.contains(tail)) continue;
      auto call = resized(op_.schema(), dimension, size);
      if (!call) continue;
      Instance instance{std::move(*call), mesh};
      if (!thesis_.concerns(instance)) continue;
      // The results of the call before it was resized tell well enough which inputs are sharded.
      const std::vector<Rule> rules = thesis_.rules(instance, results);
      if (!rules.empty() && std::ranges::none_of(rules, shards_any)) {
        return {{Tail::Whole, std::move(instance)}};
      }
      if (std::ranges::any_of(rules, shards_it)) found.emplace(tail, std::move(instance));
    }
    return found;
  }

  std::vector<Instance> sweep_sizes(std::span<const Dimension> dimensions) {
    Kinds kinds;
    int concerned = 0;
    for (Dimension dimension : dimensions) {
      const auto results = results_of(op_, dimension.call);
      if (!results || !find_link(dimension)) continue;
      bool is_concerned = false;
      for (size_t mesh = 0; mesh < meshes_.size(); ++mesh) {
        std::vector<int64_t> sizes = sizes_to_try(meshes_[mesh].ranks(), reach_);
        for (const bool greatest : {false, true}) {
          Tails tails = first_admitted(dimension, *results, meshes_[mesh], sizes);
          const bool is_sharded = !tails.empty() && !tails.contains(Tail::Whole);
          is_concerned |= !tails.empty();
          for (auto& [tail, instance] : tails) {
            kinds[{tail, greatest, mesh}].push_back(std::move(instance));
          }
          if (!is_sharded) break;
          std::ranges::reverse(sizes);
        }
      }
      if (is_concerned && ++concerned == kEnoughDimensions) break;
    }
    return share_out(std::move(kinds));
  }

  /// Each kind gets a call at random, so that together they meet all the dimensions. What is left
  /// of the budget goes to tiny last shards, most of all where the guard admits few of them.
  std::vector<Instance> share_out(Kinds kinds) {
    std::vector<Instance> swept;
    for (int round = 0; round < kEnoughDimensions; ++round) {
      for (auto& [kind, instances] : kinds) {
        const auto [tail, greatest, mesh] = kind;
        const bool is_wanted = tail <= Tail::Two || (round == 1 && !greatest);
        if (instances.empty() || (round > 0 && (!is_wanted || swept.size() >= kEnoughCalls)))
          continue;
        std::swap(instances[draw_.below(instances.size())], instances.back());
        swept.push_back(std::move(instances.back()));
        instances.pop_back();
      }
    }
    std::ranges::stable_sort(swept, {},
                             [](const Instance& one) { return largest_numel(one.call); });
    return swept;
  }

  /// One of the call's floats that scales the result along the dimension.
  std::optional<Scale> scale_of(const Dimension& dimension, const Shape& result) const {
    Call call = dimension.call;
    const std::vector<Value*> floats = floats_in(call);
    for (size_t i = 0; i < floats.size() && dimension.dim < result.size(); ++i) {
      const Value before = std::exchange(*floats[i], 2 * floats[i]->number());
      const auto doubled = results_of(op_, call);
      *floats[i] = before;
      if (!doubled || doubled->empty()) continue;
      const Shape& shape = doubled->front().shape();
      if (shape.size() != result.size() || shape[dimension.dim] <= result[dimension.dim]) continue;
      int dims = 0;
      for (int dim = 0; dim < shape.size(); ++dim) dims += shape[dim] > result[dim] ? 1 : 0;
      return Scale{i, before.number(), dims};
    }
    return std::nullopt;
  }

  /// Returns whether the dimension has a scale, and the thesis shards it.
  bool sweep_scale(Dimension dimension, std::vector<Instance>& swept) const {
    const auto results = results_of(op_, dimension.call);
    if (!results || results->empty()) return false;
    const auto scale = scale_of(dimension, results->front().shape());
    if (!scale || !find_link(dimension)) return false;
    const Mesh& mesh = meshes_.front();
    std::vector<int64_t> sizes = sizes_to_try(mesh.ranks(), reach_);
    std::ranges::rotate(sizes, std::ranges::find(sizes, kScaledSize));
    const size_t known = swept.size();
    for (int whole = 2; whole <= kLargestScale; ++whole) {
      *floats_in(dimension.call)[scale->position] = static_cast<double>(whole);
      Tails tails = first_admitted(dimension, *results, mesh, sizes);
      if (!tails.contains(Tail::Even)) continue;
      Instance& instance = tails.at(Tail::Even);
      const double growth = std::pow(whole / scale->value, scale->dims) *
                            static_cast<double>(largest_numel(instance.call)) /
                            static_cast<double>(largest_numel(dimension.call));
      if (growth * static_cast<double>(results->front().numel()) > kMostScaledElements) break;
      swept.push_back(std::move(instance));
    }
    return swept.size() > known;
  }

  const Operator& op_;
  const Thesis& thesis_;
  std::span<const Mesh> meshes_;
  const Reach& reach_;
  Draw& draw_;
};

}  // namespace

std::vector<Instance> sweep(const Operator& op, const Thesis& thesis,
                            std::span<const Instance> starts, std::span<const Mesh> meshes,
                            const Reach& reach, Draw& draw) {
  return Sweep(op, thesis, meshes, reach, draw).run(starts);
}

}  // namespace shardcheck::rules
