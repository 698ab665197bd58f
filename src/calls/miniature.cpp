#include "calls/miniature.h"

#include <algorithm>

#include "base/error.h"
#include "calls/segments.h"
#include "language/scope.h"
#include "search/edits.h"
#include "search/scale.h"

namespace shardcheck {
namespace {

constexpr int64_t kLargestMiniature = 1 << 16;
constexpr int kMostMaps = 3000;

/// Returns, for each tensor that holds positions, how many there are at least.
std::map<size_t, int64_t> forget_values(const Schema& schema, Call& call) {
  std::map<size_t, int64_t> counts;
  const std::vector<size_t> owners = owners_of(call);
  for (size_t input = 0; TensorSpec * tensor : call.tensors()) {
    const bool is_wide = tensor->dtype == DType::Int32 || tensor->dtype == DType::Int64;
    if (is_wide && schema.parameters[owners[input]].role == Role::Index) {
      counts[input] =
          1 + (is_free(*tensor) ? 0 : std::max(std::llround(rules::values_of(*tensor).high), 0LL));
    }
    // A float's range is known from the operator that made it, and not from its values.
    *tensor = {tensor->shape, tensor->dtype,
               is_float(tensor->dtype) ? tensor->range : std::nullopt};
    ++input;
  }
  return counts;
}

}  // namespace

Case miniature(const Schema& schema, Case real,
               const std::function<std::optional<Call>(const Call&)>& settle) {
  const std::optional<Segments> segments = find_segments(schema, real.call);
  const auto counts = forget_values(schema, real.call);
  std::optional<Case> found;
  const auto takes = [&](const Case& small) {
    if (std::optional<Call> call = settle(small.call))
      found = {std::move(*call), small.mesh, small.inputs};
    return found.has_value();
  };
  scale_down(schema, real, kMostMaps, [&](Case small, const SizeMap& sizes) {
    if (largest_numel(small.call) > kLargestMiniature) return false;
    for (const auto& [input, count] : counts) {
      // The positions that were seen need not reach the end of what they count.
      const int64_t least =
          count_after(real.call, small.call, {static_cast<double>(count), HUGE_VAL}).value_or(1);
      small.call.tensors()[input]->range = Range{0, static_cast<double>(least - 1)};
    }
    if (!segments) return takes(small);
    return std::ranges::any_of(segments->totals, [&](int64_t total) {
      segments->fill(small.call, sizes.at(total));
      return takes(small);
    });
  });
  if (!found) throw InputError("no CPU kernel takes it with small sizes and gives a finite result");
  return std::move(*found);
}

}  // namespace shardcheck
