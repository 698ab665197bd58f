#include <algorithm>
#include <ranges>
#include <set>

#include "search/edits.h"
#include "search/moves/guess.h"
#include "search/moves/kinds.h"
#include "search/roles.h"

namespace shardcheck {
namespace {

/// An argument that is a multiple of a smaller size than this is likely to be one by chance.
constexpr int64_t kLeastFactor = 16;

std::vector<Dimension> all_dimensions(const Call& call) {
  std::vector<Dimension> dimensions;
  for (size_t input = 0; const TensorSpec* tensor : call.tensors()) {
    for (int dim = 0; dim < tensor->shape.size(); ++dim) dimensions.push_back({input, dim});
    ++input;
  }
  return dimensions;
}

/// Mostly a fresh size. The size of another dimension makes the two easy to mistake for each other.
int64_t next_size(const Call& call, Draw& draw) {
  if (draw.one_in(5)) return draw.pick(all_dimensions(call)).size_in(call);
  if (draw.one_in(6)) return draw.one_in(4) ? 0 : 1;
  return draw.one_in(12) ? 8 : guess_size(draw);
}

/// The resizings of one dimension to `size` that differ from each other and from those in `seen`.
void add_resizings(const Case& example, const Schema& schema, Dimension dimension, int64_t size,
                   std::vector<Call>& seen, Moves& moves) {
  // One tensor alone seldom shrinks, and each try costs a run.
  for (const Link& link : std::span(kLinks).subspan(1) | std::views::reverse) {
    dimension.link = link;
    Case outline{example.call};
    resize(schema, outline, dimension, size);
    if (std::ranges::count(seen, outline.call) > 0) continue;
    seen.push_back(std::move(outline.call));
    for (const bool keeps_back : {false, true}) {
      if (keeps_back && example.shares.empty()) continue;
      moves.emplace_back([=, &schema](Case& smaller) {
        const Call before = smaller.call;
        resize(schema, smaller, dimension, size, keeps_back);
        const auto keeps_values = [](const TensorSpec* old, const TensorSpec* now) {
          return !old->values || old->shape == now->shape;
        };
        return std::ranges::equal(before.tensors(), smaller.call.tensors(), keeps_values) &&
               mend(schema, before, smaller, Checks::Shapes);
      });
    }
  }
}

}  // namespace

std::vector<Dimension> distinct_dimensions(const Call& call) {
  std::vector<Dimension> dimensions = all_dimensions(call);
  std::set<std::pair<int64_t, int>> seen;
  std::erase_if(dimensions, [&](const Dimension& one) {
    return !seen.emplace(one.size_in(call), one.from_end(call)).second;
  });
  return dimensions;
}

std::vector<Dimension> dimensions_by_size(const Call& call) {
  std::vector<Dimension> dimensions = distinct_dimensions(call);
  const auto size = [&](const Dimension& dimension) { return dimension.size_in(call); };
  std::ranges::stable_sort(dimensions, {}, size);
  dimensions.erase(std::ranges::unique(dimensions, {}, size).begin(), dimensions.end());
  return dimensions;
}

static void resize_arguments(const Schema& schema, Call& call, int64_t from, int64_t size) {
  for (int64_t* integer : parts_of<int64_t>(schema, call, may_hold_sizes)) {
    const bool is_multiple = from >= kLeastFactor && *integer > 0 && *integer % from == 0;
    if (*integer == from || is_multiple) *integer = is_multiple ? *integer / from * size : size;
  }
}

void resize(const Schema& schema, Case& example, const Dimension& dimension, int64_t size,
            bool keeps_back) {
  const auto tensors = example.call.tensors();
  const int64_t from = dimension.size_in(example.call);
  const int from_end = dimension.from_end(example.call);
  const Link& link = dimension.link;
  int position = 0;
  const auto is_linked = [&](size_t input, int dim) {
    const bool is_chosen = (link.chosen >> (position++ % 64) & 1U) != 0;
    return (input == dimension.input && dim == dimension.dim) ||
           link.tensors == Link::Tensors::All ||
           (link.tensors == Link::Tensors::Some && is_chosen) ||
           (link.tensors == Link::Tensors::SameFromFront && dim == dimension.dim) ||
           (link.tensors == Link::Tensors::SameFromEnd &&
            tensors[input]->shape.size() - dim == from_end);
  };
  for (size_t input = 0; input < tensors.size(); ++input) {
    Shape& shape = tensors[input]->shape;
    for (int dim = 0; dim < shape.size(); ++dim) {
      const bool is_multiple = link.multiples && from > 1 && shape[dim] % from == 0;
      if (!is_linked(input, dim) || (shape[dim] != from && !is_multiple)) continue;
      shape[dim] = is_multiple ? shape[dim] / from * size : size;
      if (example.shares.empty()) continue;
      for (Tensor& share : example.shares[input]) {
        share = slice(share, dim, keeps_back ? from - size : 0, size);
      }
    }
  }
  if (link.arguments) resize_arguments(schema, example.call, from, size);
}

std::optional<Case> resized(const Schema& schema, const Case& example, const Dimension& dimension,
                            int64_t size, Checks checks) {
  Case changed = example;
  resize(schema, changed, dimension, size);
  return mend(schema, example.call, changed, checks) ? std::optional(std::move(changed))
                                                     : std::nullopt;
}

namespace moves {

Moves smaller_sizes(const Case& example, const Schema& schema) {
  // Fixed integers are offsets or pivots, which are valid only for the sizes that they came with.
  const auto is_fixed = [](const TensorSpec* t) { return t->values && is_integer(t->dtype); };
  if (std::ranges::any_of(example.call.tensors(), is_fixed)) return {};
  Moves moves;
  std::vector<Call> seen;
  const int64_t ranks = example.mesh.ranks();
  for (const Dimension& dimension : distinct_dimensions(example.call)) {
    const int64_t from = dimension.size_in(example.call);
    // The least size that the ranks split as evenly as they do this one.
    const int64_t alike = from % ranks == 0 ? ranks : (ranks * ranks) - 1;
    for (const int64_t to : std::set<int64_t>{1, 2, 3, alike, from / 2, from - 2, from - 1}) {
      if (to >= 1 && to < from) add_resizings(example, schema, dimension, to, seen, moves);
    }
  }
  return moves;
}

void Mover::change_size() {
  const std::vector<Dimension> dimensions = all_dimensions(call);
  if (dimensions.empty()) return;
  Dimension chosen = draw.pick(dimensions);
  const int64_t from = chosen.size_in(call);
  int64_t to = next_size(call, draw);
  // Sizes can be equal by chance, so the link is also tried by position, at random, and not at all.
  using enum Link::Tensors;
  const Link::Tensors among =
      draw.pick({All, All, SameFromEnd, SameFromFront, Some, None, None, None});
  chosen.link = {among, among != None && from > 1 && !draw.one_in(3), among != All, draw.bits()};
  // A size that changes alone is of use if it broadcasts, or is a little off, or is a multiple.
  if (among == None)
    to = draw.pick<int64_t>(
        {1, 1, std::max<int64_t>(from - 1, 0), from / 2, from + 1, from * 2, from * 4, to});
  resize(schema, example, chosen, to);
}

void Mover::group_sizes() {
  const std::vector<Dimension> dimensions = all_dimensions(call);
  if (dimensions.empty() || dimensions.front().input == dimensions.back().input) return;
  const Dimension members = draw.pick(dimensions);
  const int64_t groups = draw.pick({2, 3, 3});
  const int64_t old = members.size_in(call);
  for (const Dimension& one : dimensions) {
    int64_t& size = call.tensors()[one.input]->shape[one.dim];
    if (size > 1 && old % size == 0 && one.from_end(call) == members.from_end(call)) size = groups;
  }
  call.tensors()[members.input]->shape[members.dim] = groups * draw.pick({2, 4});
}

void Mover::multiply_size() {
  const std::vector<Dimension> dimensions = all_dimensions(call);
  if (dimensions.empty()) return;
  const Dimension chosen = draw.pick(dimensions);
  const int64_t factor = draw.pick({2, 3, 4});
  const auto is_shape = [](Role role) { return role == Role::Shape; };
  const std::vector<int64_t*> spelt = parts_of<int64_t>(schema, call, is_shape);
  if (spelt.empty()) return resize(schema, example, chosen, factor * chosen.size_in(call));
  call.tensors()[chosen.input]->shape[chosen.dim] *= factor;
  if (int64_t& size = *draw.pick(spelt); size > 0) size *= factor;
}

}  // namespace moves
}  // namespace shardcheck
