#include "engine/judge/measurements.h"

#include <algorithm>
#include <cmath>

namespace shardcheck {
namespace {

Run wide_run(const Run& real, const std::optional<Rerun>& shadow) {
  auto sides = real.output.in(shadow);
  if (!shadow || !sides) return real;
  return {real.experiment.shadow(), shadow->outcome(), real.output, std::move(*sides), real.reruns};
}

template <class Predicate>
bool has_float(const Tensor& tensor, Predicate predicate) {
  return is_inexact(tensor.dtype()) && std::ranges::any_of(tensor.data<double>(), predicate);
}

template <class Predicate>
bool a_rank_gives(const Run& run, Predicate predicate) {
  return std::ranges::any_of(run.outcome.run.outputs, [&](const Tensors& outputs) {
    return has_float(outputs[run.output.output], predicate);
  });
}

/// PyTorch computes on integers in float32, whatever dtype the result is then stored in.
bool was_computed_in_float32(const Run& run) {
  const auto needs_double = [](double value) { return narrow(value, DType::Float32) != value; };
  return is_inexact(run.sides.expected.dtype()) &&
         !std::ranges::all_of(run.outcome.inputs, is_inexact, &Tensor::dtype) &&
         !has_float(run.sides.expected, needs_double) && !a_rank_gives(run, needs_double);
}

}  // namespace

Measurements::Measurements(Experiment& experiment, const Outcome& outcome, const Recombined& output,
                           const std::optional<Rerun>& shadow, const ShadowLog& log, Reruns& reruns,
                           std::optional<double> model_size)
    : real{experiment, outcome, output, output.in(outcome).value(), reruns},
      wide(wide_run(real, shadow)),
      has_shadow(&wide.experiment != &experiment),
      log(log),
      steering(has_shadow ? experiment.pinned().shadow_log() : nullptr),
      is_opaque(steering == nullptr && !experiment.pinned().is_single_step()),
      is_float(is_inexact(real.sides.expected.dtype())),
      is_model(model_size),
      output_size(largest_magnitude(wide.sides.expected)) {
  std::vector<DType> dtypes = experiment.pinned().inexact_dtypes();
  dtypes.insert(dtypes.end(), log.dtypes.begin(), log.dtypes.end());
  for (const DType dtype : dtypes) {
    coarsest = coarser(coarsest, dtype);
    least_normal = std::max(least_normal, smallest_normal(dtype));
  }
  precision = has_shadow ? coarser(log.precision, wide.sides.expected.dtype()) : coarsest;
  if (steering == nullptr && was_computed_in_float32(wide)) {
    precision = coarser(precision, DType::Float32);
  }
  for (const DType dtype : dtypes) is_finer = is_finer && epsilon(precision) < epsilon(dtype);

  const MeshRun& run = wide.outcome.run;
  for (const Tensors& outputs : run.outputs) {
    output_size = std::max(output_size, largest_magnitude(outputs[output.output]));
  }
  working_size = model_size.value_or(output_size);
  if (is_model) return;
  double product = 1;
  for (size_t input = 0; input < outcome.inputs.size(); ++input) {
    double largest = 0;
    for (const Tensors& locals : run.inputs) {
      largest = std::max(largest, largest_magnitude(locals[input]));
    }
    // Integers are mostly indices and packed bytes, which multiply nothing.
    if (!is_inexact(outcome.inputs[input].dtype())) {
      working_size = std::max(working_size, largest);
      continue;
    }
    working_size = std::max(working_size, largest * product);
    product *= std::max(largest, 1.0);
  }
}

bool Measurements::may_underflow() const {
  const double least = std::sqrt(least_normal);
  const auto has_tiny = [&](TensorList tensors) {
    return std::ranges::any_of(tensors, [&](const Tensor& tensor) {
      return has_float(tensor, [&](double value) { return value != 0 && std::abs(value) < least; });
    });
  };
  return has_tiny(real.outcome.inputs) || std::ranges::any_of(real.outcome.run.inputs, has_tiny);
}

bool Measurements::overflows() const {
  return precision != DType::Float64 && std::ranges::all_of(wide.outcome.inputs, is_finite) &&
         a_rank_gives(wide, [](double value) { return std::isinf(value); });
}

bool Measurements::hides_an_overflow() const {
  const Layout& layout = real.output.layout;
  const auto is_infinite = [](double value) { return std::isinf(value); };
  return picks_a_share(layout) && adds_shares(layout) && a_rank_gives(real, is_infinite) &&
         (overflows() || !a_rank_gives(wide, is_infinite));
}

bool Measurements::has_vast_factors() const {
  return has_reduction(wide.output.layout, Reduction::Product) &&
         a_rank_gives(wide, [](double value) { return std::abs(value) > highest(DType::Float32); });
}

}  // namespace shardcheck
