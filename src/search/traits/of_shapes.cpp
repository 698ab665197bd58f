#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "search/traits/catalogue.h"

namespace shardcheck::traits {
namespace {

/// Coverage looks at so many dimensions, and compares so many tensors with the lead one.
constexpr int kCoveredDims = 4;
constexpr size_t kComparedTensors = 4;

Names tensors_and_inputs(const Catalogue& c) {
  Names names = c.tensors;
  names.insert(names.end(), c.inputs.begin(), c.inputs.end());
  return names;
}

Names size_of(const std::string& tensor, int dim) {
  return {fmt::format("size({}, {})", tensor, dim)};
}

void add_lead_shape(Catalogue& c) {
  // A 0-d tensor has no sizes to add to its weight.
  c.add(for_coverage(kCommon), {"ndim({0}) == 0"}, c.lead);
  c.add(for_coverage(2), {"ndim({0}) == 2", "ndim({0}) == 3"}, c.lead);
  c.add(for_coverage(1), {"ndim({0}) == 1", "ndim({0}) == 4"}, c.lead);
  c.add(for_coverage(kSeldom, Oddity::ManyDims), {"ndim({0}) > 4"}, c.lead);
  for (int dim = 0; dim < kCoveredDims; ++dim) {
    // Later dimensions weigh less, or calls would win by having many.
    const float share = 1 / static_cast<float>(dim + 2);
    const Names size = size_of(c.lead[0], dim);
    c.add(for_coverage(share), {"{0} == 4", "{0} == 5", "{0} == 6"}, size);
    c.add(for_coverage(share / 2), {"{0} == 0", "{0} == 2", "{0} == 3", "{0} > 6"}, size);
    c.add(for_coverage(share / 2, Oddity::SizeOne), {"{0} == 1"}, size);
  }
  const auto any_has = [lead = c.position(c.lead[0])](auto test) {
    return any_item(lead, [=](const Value& item) {
      return item.is<TensorSpec>() && test(item.as<TensorSpec>().shape);
    });
  };
  const auto repeats_a_size = [](const Shape& shape) {
    return std::ranges::any_of(
        shape, [&](int64_t n) { return n > 1 && std::ranges::count(shape, n) > 1; });
  };
  c.add(for_coverage(1), c.lead[0] + " has two equal sizes", any_has(repeats_a_size));
  c.add(for_coverage(1), c.lead[0] + " has no two equal sizes",
        any_has(std::not_fn(repeats_a_size)));
  c.add(for_coverage(0, Oddity::SeveralOnes), c.lead[0] + " has several sizes of 1",
        any_has([](const Shape& shape) { return std::ranges::count(shape, 1) > 1; }));
}

/// Dimensions are paired from the end, as in broadcasting. Shards of a multiple line up only if the
/// ranks divide both sizes.
void add_relation(Catalogue& c, const std::string& small, const std::string& large) {
  c.add(for_coverage(1, Oddity::OtherNdim),
        {"numel({0}) >= 0 and numel({1}) >= 0 and ndim({0}) == 0 and ndim({1}) > 0",
         "ndim({0}) > 0 and ndim({0}) == ndim({1}) - 1",
         "ndim({0}) > 0 and ndim({0}) < ndim({1}) - 1"},
        {small}, {large});
  for (int dim = -1; dim >= -kCoveredDims; --dim) {
    const Names a = size_of(small, dim);
    const Names b = size_of(large, dim);
    c.add(for_coverage(kSeldom / 2, Oddity::OtherSize), {"{0} == 0 and {1} > 0"}, a, b);
    c.add(for_coverage(0.8F, Oddity::Broadcast), {"{0} == 1 and {1} > 1"}, a, b);
    c.add(for_coverage(0.8F, Oddity::OtherSize), {"{1} > {0} and {1} % {0} > 0"}, a, b);
    c.add(for_coverage(1.2F, Oddity::OtherSize),
          {"{0} > 1 and {1} == 2 * {0}", "{0} > 1 and {1} > 2 * {0} and {1} % {0} == 0"}, a, b);
  }
}

void add_relations(Catalogue& c) {
  for (const std::string& other :
       std::span(c.others).first(std::min(c.others.size(), kComparedTensors))) {
    c.add(for_coverage(kCommon), {"same_shape({0}, {1})"}, c.lead, {other});
    add_relation(c, other, c.lead[0]);
    add_relation(c, c.lead[0], other);
  }
  for (const std::string& name : c.tensors) {
    if (!c.parameter(name).type.list) continue;
    c.add(for_coverage(kCommon), {"same_shape({0}, {0})"}, {name});
    c.add(for_coverage(2, Oddity::OtherSize), {"not same_shape({0}, {0})"}, {name});
  }
}

void add_bounds(Catalogue& c) {
  constexpr int kLargestSize = 12;
  constexpr int kLargestNumel = 2048;
  for (const std::string& tensor : c.tensors) {
    // Each bound is about an eighth above the last.
    for (int bound = 1; bound <= kLargestNumel; bound += 1 + (bound / 8)) {
      c.add({kBounds}, {"numel({0}) >= {1}"}, {tensor}, {std::to_string(bound)});
    }
    for (int dim = -kCoveredDims; dim < kCoveredDims; ++dim) {
      const Names size = size_of(tensor, dim);
      c.add({kBounds}, {"{0} % 2 == 0", "{0} % 2 == 1"}, size);
      for (int bound = 0; bound <= kLargestSize; ++bound) {
        c.add({kBounds}, {"{0} >= {1}", "{0} == {1}"}, size, {std::to_string(bound)});
      }
    }
  }
}

}  // namespace

void add_dims(Catalogue& c) {
  c.add(for_guards(0.8), {"d not in {0}", "d in {0}"}, c.dims);
  c.add(for_guards(0.9), {"d == 0", "d == 1", "d == 2"});
  c.add(for_guards(1), {"d > 0", "d < 2", "d > 1", "d == 3"});
  c.add(for_guards(1),
        {"d < ndim({0}) - 1", "d < ndim({0}) - 2", "d < ndim({0}) - 3", "d == ndim({0}) - 1",
         "d == ndim({0}) - 2"},
        c.first);
  c.add(for_guards(1.05), {"d < ndim({0}) - 1", "d < ndim({0}) - 2", "d < ndim({0}) - 3"},
        c.inputs);
  c.add(for_guards(1.2), {"d >= ndim({0}) - 2", "d >= ndim({0}) - 3", "d < ndim({0}) - 4"},
        c.first);
  c.add(for_guards(1.3), {"d < ndim({0}) - 1", "d < ndim({0}) - 2", "d == ndim({0}) - 1"}, c.later);
  // To compare a shape with any other list, such as `stride`, would be to fit noise.
  c.add(for_guards(1.1), {"d < len({0})"}, c.size_lists);
  c.add(for_guards(1), {"d < ndim({0}) - len({1})"}, c.first, c.size_lists);
  c.add(for_guards(1.2), {"d < {0}", "d > {0}"}, c.dims);

  c.add(for_guards(1), {"even({0}, d)", "no_empty_shard({0}, d)"}, c.tensors);
  c.add(for_guards(1.2), {"even({0}, d - ndim({1}))"}, c.tensors, c.inputs);
  c.add(for_guards(1.1), {"size({0}, d) > 1"}, c.tensors);
  c.add(for_guards(1.1), {"size({0}, d) == size({1}, d)"}, c.tensors, c.tensors);
  c.add(for_guards(1.6), {"broadcasts({0}, d)", "not broadcasts({0}, d)"}, c.later);

  c.add(for_guards(1.1), {"along({0}, d) == 1", "along({0}, d) == 0"}, c.lists);
  c.add(for_guards(1.2), {"along({1}, d) == size({0}, d)"}, c.tensors, c.size_lists);
  c.add(for_guards(1.3), {"along({1}, d) % size({0}, d) == 0"}, c.first, c.size_lists);
}

void add_shapes(Catalogue& c) {
  if (c.lead.empty()) return;
  add_lead_shape(c);
  add_relations(c);

  c.add({kCauses, 1.1}, {"not same_shape({0}, {1})", "ndim({0}) != ndim({1})"}, c.tensors,
        c.tensors);
  c.add({kCauses, 1.5}, {"ndim({0}) > 2", "ndim({0}) > 3", "ndim({0}) > 4"}, c.tensors);
  c.add({kCausesAndGuards, 2},
        {"ndim({0}) == 0", "ndim({0}) == 1", "ndim({0}) > 1", "ndim({0}) == 2"}, c.tensors);
  c.add({kCausesAndGuards, 2.5}, {"ndim({0}) == 3", "ndim({0}) == 4"}, c.first);

  c.add(for_guards(1.4), {"ndim({0}) >= ndim({1})"}, c.first, c.later);
  c.add(for_guards(1.2), {"ndim({0}) == ndim({1})"}, c.first, c.inputs);
  c.add(for_guards(1.1), {"numel({0}) > 0"}, tensors_and_inputs(c));
  c.add(for_guards(1.1), {"size({0}, {1}) > 0", "size({0}, {1}) > 1"}, c.tensors, c.dims);
  c.add(for_guards(1.1), {"same_shape({0}, {1})"}, c.tensors, c.tensors);
  c.add(for_guards(1.1), {"ndim({0}) == ndim({1})"}, c.first, c.later);
  c.add(for_guards(1.2), {"same_shape({0}, {0})"}, c.inputs);
  c.add(for_guards(1.5), {"size({0}, 0) == size({1}, 0)", "size({0}, -1) == size({1}, -1)"},
        c.tensors, c.tensors);
  c.add(for_guards(2),
        {"ndim({0}) > 0", "even({0}, 0)", "even({0}, 1)", "even({0}, -1)", "no_empty_shard({0}, 0)",
         "no_empty_shard({0}, 1)", "no_empty_shard({0}, -1)"},
        c.tensors);
  add_bounds(c);
}

}  // namespace shardcheck::traits
