#include "calls/size_constants.h"

#include <ranges>
#include <utility>

#include "base/unique.h"
#include "search/edits.h"
#include "search/probe.h"
#include "search/roles.h"
#include "trace/constants.h"
#include "trace/steps.h"

namespace shardcheck {
namespace {

/// The most elements in a tensor of such a call, or in its results.
constexpr int64_t kLargestAimed = 1 << 17;

/// `call` with one dimension grown to `size`, and as few others with it as it takes. One tensor
/// alone comes second, since a kernel may take it and broadcast the others.
std::optional<Call> grown(const Operator& op, const Call& call, Dimension dimension, int64_t size) {
  auto links = kLinks;
  std::swap(links[0], links[1]);
  for (const Link& link : links) {
    dimension.link = link;
    const auto larger = resized(op.schema(), {call}, dimension, size, Checks::Shapes);
    if (!larger || largest_numel(larger->call) > kLargestAimed) continue;
    if (Expected<Call> settled = settle(op, larger->call, kLargestAimed))
      return std::move(*settled);
  }
  return std::nullopt;
}

}  // namespace

std::vector<Call> past_size_constants(const Operator& op, const Call& call) {
  const Expected<Tensors> results = probe(op, call);
  if (!results) return {};
  const Trace trace = op.trace(call, probe_values(call), *results);
  if (is_single_step(trace, op.name())) return {};

  const std::vector<int64_t> constants = size_constants(trace);
  std::vector<Call> calls;
  // A multiple; just past it; and so far that the shard of each of four ranks is past it.
  for (const auto& [times, plus] : {std::pair{3, 0}, {1, 1}, {4, 4}}) {
    for (const int64_t constant : constants | std::views::reverse) {
      for (const Dimension& dimension : distinct_dimensions(call)) {
        if (auto larger = grown(op, call, dimension, (constant * times) + plus))
          add_new(calls, *larger);
      }
    }
  }
  return calls;
}

}  // namespace shardcheck
