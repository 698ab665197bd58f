#include "audit/excuses.h"

#include <algorithm>
#include <cmath>

namespace shardcheck::audit {
namespace {

constexpr double kRoundingErrors = 4;

void clear_signs_of_zeros(Tensor& tensor) {
  tensor = tensor.clone();
  for (double& value : tensor.data<double>()) value = value == 0 ? 0.0 : value;
}

/// Whether a float input that may have been cast to `result` has a value that does not fit.
bool casts_out_of_range(const Counterexample& example, const Tensor& result) {
  const auto is_out_of_range = [&](double value) {
    return std::trunc(value) < lowest(result.dtype()) ||
           std::trunc(value) > highest(result.dtype());
  };
  const auto overflows = [&](const Tensor& local) {
    return is_float(local.dtype()) && local.numel() <= result.numel() &&
           std::ranges::any_of(local.data<double>(), is_out_of_range);
  };
  return std::ranges::any_of(example.locals, [&](const Tensors& locals) {
    return std::ranges::any_of(locals, overflows);
  });
}

}  // namespace

Counterexample without_signed_zeros(Counterexample example) {
  const auto tensors = example.call.tensors();
  for (size_t input = 0; input < tensors.size(); ++input) {
    std::optional<Tensor>& full = tensors[input]->values;
    if (!full || !is_inexact(full->dtype()) || !has_partial(example.rule.inputs[input])) continue;
    clear_signs_of_zeros(*full);
    std::ranges::for_each(example.locals[input], clear_signs_of_zeros);
  }
  return example;
}

bool is_excused(const Counterexample& example) {
  if (example.reason != Reason::Values) return false;
  const Tensor& expected = example.expected[example.output];
  if (is_integer(expected.dtype())) return casts_out_of_range(example, expected);
  const auto& actual = example.actual[example.output];
  const auto& layout = example.rule.outputs[example.output];
  if (!actual || !layout || !is_inexact(expected.dtype())) return false;
  const auto is_undefined = [&](const Placement& placement) {
    return placement.is_partial() && !can_reduce(placement.reduction, expected.dtype());
  };
  if (std::ranges::any_of(*layout, is_undefined)) return true;
  const double allowed = kRoundingErrors * epsilon(expected.dtype()) * largest_magnitude(expected);
  for (int64_t cell = 0; cell < expected.cell_count(); ++cell) {
    if (!(std::abs(actual->at(cell) - expected.at(cell)) <= allowed)) return false;
  }
  return true;
}

}  // namespace shardcheck::audit
