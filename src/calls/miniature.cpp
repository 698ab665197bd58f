#include "calls/miniature.h"

#include <rapidcheck/seq/Create.h>
#include <rapidcheck/seq/Transform.h>

#include "base/error.h"
#include "calls/segments.h"
#include "language/scope.h"
#include "search/campaign.h"
#include "search/edits.h"
#include "search/scale.h"

namespace shardcheck {
namespace {

constexpr int64_t kLargestMiniature = 1 << 16;
constexpr size_t kMostMaps = 3000;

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
    *tensor = {tensor->shape, tensor->dtype};
    ++input;
  }
  return counts;
}

}  // namespace

Case miniature(const Schema& schema, Case real,
               const std::function<std::optional<Call>(const Call&)>& settle) {
  const std::optional<Segments> segments = find_segments(schema, real.call);
  const auto counts = forget_values(schema, real.call);
  const auto small_cases = [&](const SizeMap& sizes) {
    std::vector<Case> cases;
    std::optional<Case> small = scaled(schema, real, sizes);
    if (!small || largest_numel(small->call) > kLargestMiniature)
      return rc::seq::fromContainer(cases);
    for (const auto& [input, count] : counts) {
      // The positions that were seen need not reach the end of what they count.
      const int64_t least =
          count_after(real.call, small->call, {static_cast<double>(count), HUGE_VAL}).value_or(1);
      small->call.tensors()[input]->range = Range{0, static_cast<double>(least - 1)};
    }
    if (!segments) cases.push_back(*small);
    for (size_t i = 0; segments && i < segments->totals.size(); ++i) {
      segments->fill(cases.emplace_back(*small).call, sizes.at(segments->totals[i]));
    }
    return rc::seq::fromContainer(std::move(cases));
  };

  std::optional<Case> found;
  Campaign([&](const Case& small) {
    std::optional<Call> call = settle(small.call);
    if (call) found = {std::move(*call), small.mesh, small.inputs};
    return found ? Campaign::Reply::Passed : Campaign::Reply::Void;
  }).run(rc::seq::mapcat(size_maps(schema, real, kMostMaps), small_cases), {.passes = 1});
  if (!found) throw InputError("no CPU kernel takes it with small sizes and gives a finite result");
  return std::move(*found);
}

}  // namespace shardcheck
