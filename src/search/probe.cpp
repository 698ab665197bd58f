#include "search/probe.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/error.h"
#include "search/roles.h"

namespace shardcheck {
namespace {

constexpr Range kProbabilities{0.125, 0.875};
constexpr Range kPositive{0.125, 8};
constexpr Range kAboveOne{1.125, 8};
constexpr Range kCounts{1, 8};

Range probe_range(DType dtype) {
  if (dtype == DType::Bool) return {0, 1};
  return dtype == DType::UInt8 ? Range{0, 3} : Range{-2.75, 3.25};
}

/// Values that ascend along the last dimension, and lie among those that trials draw.
void fix_ascending(TensorSpec& spec) {
  Tensor values(spec.dtype, spec.shape);
  const int64_t length = spec.shape.empty() ? 1 : spec.shape.back();
  const bool is_signed = spec.dtype != DType::Bool && spec.dtype != DType::UInt8;
  for (int64_t cell = 0; cell < values.cell_count(); ++cell) {
    const int64_t element = cell / values.lanes();
    const int64_t start = (element / length % 2) - (is_signed ? length / 2 : 0);
    values.set(cell, static_cast<double>(start + (element % length)));
  }
  spec = TensorSpec::fixed(values);
}

/// Runs one call under changing ranges.
struct Runs {
  const Operator& op;
  const Call& call;
  std::shared_ptr<Kernel> kernel = op.bind(call);
  Tensors results;

  Status run() {
    results.clear();
    return kernel->run(probe_values(call), results);
  }

  bool finite() const {
    for (size_t i = 0; i < results.size(); ++i) {
      if (op.specifies_values(call, i) && !is_finite(results[i])) return false;
    }
    return true;
  }

  bool succeeds() { return run() && finite(); }
};

void narrow_all(std::span<TensorSpec* const> tensors, Range range) {
  for (TensorSpec* tensor : tensors) tensor->range = is_inexact(tensor->dtype) ? range : kCounts;
}

/// Gives ranges to as few of the free tensors as make the call succeed, and as wide ones.
Status find_domain(Runs& runs, std::vector<TensorSpec*> tensors) {
  Status plain = runs.run();
  if (plain && runs.finite()) return kOk;
  const Rejection failure = plain ? reject("the result is not finite") : reject(plain.error());

  std::erase_if(tensors, [](const auto* t) { return !is_free(*t) || t->dtype == DType::Bool; });
  if (tensors.empty()) return failure;
  narrow_all(tensors, kProbabilities);
  if (!runs.succeeds()) {
    narrow_all(tensors, kAboveOne);
    if (!plain || !runs.succeeds()) return failure;
  }
  for (TensorSpec* tensor : tensors) {
    const std::optional<Range> narrow = std::exchange(tensor->range, std::nullopt);
    if (tensors.size() > 1 && runs.succeeds()) continue;
    tensor->range = kPositive;
    if (narrow != kProbabilities || !runs.succeeds()) tensor->range = narrow;
  }
  return kOk;
}

/// Positions count the elements of a dimension or of a whole tensor.
std::set<int64_t> position_counts(const Call& call) {
  std::set<int64_t> counts;
  for (const TensorSpec* tensor : call.tensors()) {
    if (!is_data(*tensor)) continue;
    counts.insert(tensor->shape.begin(), tensor->shape.end());
    counts.insert(numel(tensor->shape));
  }
  return counts;
}

/// Counts upward, so that a kernel sees at most one position out of bounds.
void widen_positions(Runs& runs, TensorSpec& tensor, bool negative) {
  const auto takes = [&](Range range) {
    const std::optional<Range> before = std::exchange(tensor.range, range);
    if (runs.run()) return true;
    tensor.range = before;
    return false;
  };
  for (const int64_t count : position_counts(runs.call)) {
    if (count > 1 && !takes({0, static_cast<double>(count - 1)})) break;
  }
  if (negative) takes({-tensor.range->high - 1, tensor.range->high});
}

void fit_outputs(const Schema& schema, Call& call, const Tensors& results) {
  const auto outputs =
      parts_of<TensorSpec>(schema, call, [](Role role) { return role == Role::Output; });
  if (outputs.size() > results.size()) return;
  const size_t first = results.size() - outputs.size();
  for (size_t i = 0; i < outputs.size(); ++i) {
    *outputs[i] = tensor(results[first + i].shape(), outputs[i]->dtype);
  }
}

}  // namespace

Tensor random_values(const TensorSpec& spec, Random& random) {
  if (spec.values) return *spec.values;
  const bool inexact = is_inexact(spec.dtype);
  const Range range = spec.range.value_or(probe_range(spec.dtype));
  Tensor tensor(spec.dtype, spec.shape);
  const int64_t count = tensor.cell_count();
  for (int64_t cell = 0; cell < count; ++cell) {
    const double value = range.low + (random.unit() * (range.high - range.low));
    tensor.set(cell, inexact ? value : std::round(value));
  }
  if (count > 2 && !inexact && range.contains(0)) tensor.set(1, 0);
  if (count > 0) tensor.set(0, range.low);
  if (count > 1 || (count == 1 && range.low >= 0)) tensor.set(count - 1, range.high);
  return tensor;
}

Tensors probe_values(const Call& call) {
  Random random(0);
  Tensors values;
  for (const TensorSpec* spec : call.tensors()) values.push_back(random_values(*spec, random));
  return values;
}

Expected<Tensors> probe(const Operator& op, const Call& call) {
  Runs runs{op, call};
  if (const Status status = runs.run(); !status) return reject(status.error());
  return std::move(runs.results);
}

std::optional<Tensors> results_of(const Operator& op, const Call& call) try {
  const auto is_unsettled = [](const TensorSpec* tensor) { return holds_positions(*tensor); };
  if (std::ranges::any_of(call.tensors(), is_unsettled)) return std::nullopt;
  if (auto results = probe(op, call)) return std::move(*results);
  // The probe's integers include 0, which a divisor may not be.
  Call narrowed = call;
  for (TensorSpec* tensor : narrowed.tensors()) {
    if (is_free(*tensor) && !is_inexact(tensor->dtype)) tensor->range = Range{1, 1};
  }
  if (narrowed == call) return std::nullopt;
  auto results = probe(op, narrowed);
  return results ? std::optional(std::move(*results)) : std::nullopt;
} catch (const InputError&) {
  return std::nullopt;
}

Expected<Call> settle(const Operator& op, Call call, int64_t most_elements) try {
  for (auto& [name, value] : call.args) {
    if (op.schema().find(name)->role != Role::Boundaries || !value.is<TensorSpec>()) continue;
    if (!value.as<TensorSpec>().values) fix_ascending(value.as<TensorSpec>());
  }
  const std::vector<TensorSpec*> tensors = operands(op.schema(), call);
  std::vector<std::pair<TensorSpec*, bool>> positions;
  for (TensorSpec* tensor : tensors) {
    if (!holds_positions(*tensor)) continue;
    positions.emplace_back(tensor, tensor->range == kSignedPositions);
    tensor->range = Range{0, 0};
  }

  Runs runs{op, call};
  if (const Status status = find_domain(runs, tensors); !status) return reject(status.error());
  // Which run came last matters only if some tensor was narrowed.
  if (!std::ranges::all_of(tensors, [](const auto* t) { return !t->range; }) && !runs.succeeds()) {
    return reject("the call does not succeed every time");
  }
  int64_t elements = 0;
  for (const Tensor& result : runs.results) elements += result.numel();
  if (elements > most_elements) return reject("the result is too large");
  if (elements == 0 && !runs.results.empty()) return reject("the result is empty");
  fit_outputs(op.schema(), call, runs.results);
  for (const auto& [tensor, negative] : positions) widen_positions(runs, *tensor, negative);
  return call;
} catch (const InputError& error) {
  return reject(error.what());
}

}  // namespace shardcheck
