#include "calls/size_constants.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "calls/mutation.h"
#include "calls/probe.h"
#include "calls/roles.h"
#include "trace/constants.h"
#include "trace/steps.h"

namespace shardcheck {
namespace {

/// The most elements in a tensor of such a call, or in its results.
constexpr int64_t kLargestAimed = 1 << 17;

/// `call` with one dimension of one input grown to `size`, and as few others with it as it takes.
std::optional<Call> grown(const Operator& op, const Call& call, size_t input, int dim,
                          int64_t size) {
  const Shape& shape = call.tensors()[input]->shape;
  const int from_end = shape.size() - dim;
  std::vector<Call> attempts(4, call);
  for (TensorSpec* tensor : attempts[0].tensors()) {
    if (from_end <= tensor->shape.size() && tensor->shape.end()[-from_end] == shape[dim]) {
      tensor->shape.end()[-from_end] = size;
    }
  }
  attempts[1].tensors()[input]->shape[dim] = size;
  replace_size(op.schema(), attempts[2], shape[dim], size, /*arguments=*/false);
  replace_size(op.schema(), attempts[3], shape[dim], size, /*arguments=*/true);
  for (Call& attempt : attempts) {
    if (largest_numel(attempt) > kLargestAimed || !refit_values(attempt)) continue;
    if (Expected<Call> settled = settle(op, attempt, kLargestAimed)) return std::move(*settled);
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
  const auto tensors = call.tensors();
  for (const auto& [times, plus] : {std::pair{3, 0}, {1, 1}, {4, 4}}) {
    for (const int64_t constant : constants | std::views::reverse) {
      for (size_t input = 0; input < tensors.size(); ++input) {
        for (int dim = 0; dim < tensors[input]->shape.size(); ++dim) {
          auto larger = grown(op, call, input, dim, (constant * times) + plus);
          if (larger && std::ranges::count(calls, *larger) == 0)
            calls.push_back(std::move(*larger));
        }
      }
    }
  }
  return calls;
}

}  // namespace shardcheck
