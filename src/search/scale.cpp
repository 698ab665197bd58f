#include "search/scale.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <queue>
#include <set>

#include "search/edits.h"

namespace shardcheck {
namespace {

/// Sizes up to this are kernel widths and the like, which are small already.
constexpr int64_t kLargestKept = 3;
/// Larger integers are no sizes: `slice` spells "to the end" as the largest int64.
constexpr int64_t kLargestRealSize = int64_t{1} << 40;
constexpr int kFreshChoices = 3;
/// The most smaller sizes that one is the sum or the product of.
constexpr int kMostParts = 4;
/// A window of up to 7 with a stride of up to 4 gives `size = stride * windows + offset`.
constexpr int64_t kLargestStride = 4;
constexpr int64_t kLargestOffset = 6;

/// Adds what `size` becomes under each way in which the sizes from `part` on make it up with `op`.
template <class Op>
void add_composites(int64_t size, SizeMap::const_iterator part, SizeMap::const_iterator end, Op op,
                    std::pair<double, int64_t> so_far, int parts, std::set<int64_t>& found) {
  if (so_far.first == static_cast<double>(size)) found.insert(so_far.second);
  if (so_far.first >= static_cast<double>(size) || parts == kMostParts) return;
  for (; part != end; ++part) {
    add_composites(
        size, part, end, op,
        {op(so_far.first, static_cast<double>(part->first)), op(so_far.second, part->second)},
        parts + 1, found);
  }
}

/// What `size` becomes under each way in which smaller sizes make it up.
std::set<int64_t> by_arithmetic(int64_t size, const SizeMap& known) {
  std::set<int64_t> found;
  const auto first = known.upper_bound(1);
  add_composites(size, first, known.end(), std::multiplies(), {1, 1}, 0, found);
  add_composites(size, first, known.end(), std::plus(), {0, 0}, 0, found);
  for (auto part = first; part != known.end(); ++part) {
    for (int64_t stride = 1; stride <= kLargestStride; ++stride) {
      if (std::abs(size - (stride * part->first)) > kLargestOffset) continue;
      found.insert(size + (stride * (part->second - part->first)));
    }
  }
  return found;
}

/// The sizes of a case, and what each may become.
class Sizes {
 public:
  Sizes(const Schema& schema, Case example) : ranks_(example.mesh.ranks()) {
    const auto tensors = example.call.tensors();
    for (size_t i = 0; i < tensors.size(); ++i) {
      const Shape& shape = tensors[i]->shape;
      sizes_.insert(shape.begin(), shape.end());
      for (const Placement& placement : example.inputs.empty() ? Layout() : example.inputs[i]) {
        if (placement.split_factor == 1) continue;
        sizes_.insert({placement.split_factor, shape[placement.dim] / placement.split_factor});
        add_multiple(placement.split_factor, shape[placement.dim]);
      }
      for (const TensorSpec* other : tensors) {
        const bool is_one_batch =
            shape.size() > 2 && other->shape.size() == shape.size() && other->shape[0] == shape[0];
        for (int dim = 0; is_one_batch && dim < shape.size(); ++dim)
          add_multiple(shape[dim], other->shape[dim]);
      }
    }
    for (const int64_t* size : parts_of<int64_t>(schema, example.call, may_hold_sizes)) {
      if (*size >= 0 && *size < kLargestRealSize) sizes_.insert(*size);
    }
  }

  /// A best-first search that settles the sizes from the smallest up.
  bool offer(int most_maps, const std::function<bool(const SizeMap&)>& accepts) const {
    using Prefix = std::pair<double, SizeMap>;
    std::priority_queue<Prefix, std::vector<Prefix>, std::greater<>> frontier;
    frontier.emplace();
    while (!frontier.empty() && most_maps > 0) {
      const auto [excess, known] = frontier.top();
      frontier.pop();
      if (known.size() == sizes_.size()) {
        if (accepts(known)) return true;
        --most_maps;
        continue;
      }
      const int64_t size = *std::next(sizes_.begin(), std::ssize(known));
      const std::set<int64_t> options = stand_ins(size, known);
      // Measured against the best choice, so that a longer map does not count as a larger one.
      const auto best = static_cast<double>(*options.begin());
      for (const int64_t option : options) {
        SizeMap longer = known;
        longer[size] = option;
        const double cost = option == 0 ? 0 : std::log(static_cast<double>(option) / best);
        frontier.emplace(excess + cost, std::move(longer));
      }
    }
    return false;
  }

 private:
  void add_multiple(int64_t groups, int64_t members) {
    if (groups > 1 && groups < members && members % groups == 0)
      multiples_.emplace(groups, members);
  }

  std::set<int64_t> stand_ins(int64_t size, const SizeMap& known) const {
    // The size itself is the last resort, for sizes that are equal by chance and tied to others.
    std::set<int64_t> options = {size};
    if (size <= kLargestKept) return options;
    int64_t least = std::max<int64_t>(2, std::min(size, ranks_));
    for (const auto& [real, small] : known) least = std::max(least, small + 1);
    int64_t step = 1;
    for (const auto& [groups, members] : multiples_) {
      if (members == size) step = std::lcm(step, known.at(groups));
    }
    const auto add_if_alike = [&](int64_t small) {
      const bool is_alike = small >= least && small <= size && small % step == 0 &&
                            std::gcd(small, ranks_) == std::gcd(size, ranks_);
      if (is_alike) options.insert(small);
      return is_alike;
    };
    // What a number has in common with the ranks repeats within as many steps.
    const int64_t first = (least + step - 1) / step;
    for (int64_t times = first, fresh = 0;
         fresh < kFreshChoices && times < first + (kFreshChoices * ranks_); ++times) {
      fresh += add_if_alike(times * step) ? 1 : 0;
    }
    std::ranges::for_each(by_arithmetic(size, known), add_if_alike);
    return options;
  }

  int64_t ranks_;
  std::set<int64_t> sizes_;
  std::set<std::pair<int64_t, int64_t>> multiples_;
};

}  // namespace

std::optional<Case> scaled(const Schema& schema, const Case& example, const SizeMap& sizes,
                           Checks checks) {
  const auto scale = [&](auto& size) {
    const auto small = sizes.find(size);
    if (small != sizes.end())
      size = static_cast<std::remove_reference_t<decltype(size)>>(small->second);
  };
  Case small = example;
  for (TensorSpec* tensor : small.call.tensors()) std::ranges::for_each(tensor->shape, scale);
  for (int64_t* size : parts_of<int64_t>(schema, small.call, may_hold_sizes)) scale(*size);
  for (Layout& layout : small.inputs) {
    for (Placement& placement : layout) scale(placement.split_factor);
  }
  return mend(schema, example.call, small, checks) ? std::optional(std::move(small)) : std::nullopt;
}

bool scale_down(const Schema& schema, const Case& example, int most_maps,
                const std::function<bool(Case small, const SizeMap& sizes)>& accepts) {
  return Sizes(schema, example).offer(most_maps, [&](const SizeMap& sizes) {
    std::optional<Case> small = scaled(schema, example, sizes, Checks::Shapes);
    return small && accepts(std::move(*small), sizes);
  });
}

}  // namespace shardcheck
