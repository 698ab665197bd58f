#include "engine/judge/rounding.h"

#include <algorithm>
#include <cmath>

namespace shardcheck {
namespace {

using Rerun = RoundingCheck::Rerun;

/// Noise repeats itself about one time in three, so it passes this many about once in a million.
constexpr int kRescalings = 12;

/// Runs `outcome` again with `change(input, tensor)` applied to each full input and local. Nothing
/// if the new run is not comparable.
template <class Change>
std::optional<Rerun> rerun(Experiment& experiment, const Outcome& outcome, Change change) {
  const auto changed = [&](TensorList tensors) {
    Tensors result;
    result.reserve(tensors.size());
    for (const Tensor& tensor : tensors) result.push_back(change(result.size(), tensor));
    return result;
  };
  Rerun again{changed(outcome.inputs)};
  if (!experiment.subject().run(again.inputs, again.expected) ||
      again.expected.size() != outcome.expected.size() ||
      !experiment.subject().are_finite(again.expected)) {
    return std::nullopt;
  }
  for (const Tensors& locals : outcome.run.inputs) again.run.inputs.push_back(changed(locals));
  experiment.run(again.inputs, again.expected, again.run);
  const bool comparable =
      again.run.end == MeshRun::End::Finished && again.outcome().is_complete() &&
      std::ranges::equal(again.run.labels, outcome.run.labels, {}, &Label::layout, &Label::layout);
  return comparable ? std::optional(std::move(again)) : std::nullopt;
}

bool has_product(const Layout& layout) {
  return std::ranges::count(layout, Placement::partial(Reduction::Product)) > 0;
}

/// Scaling a whole input keeps its ties, its zeros and every split but a product.
std::optional<Rerun> rescaled(Experiment& experiment, const Outcome& outcome, double amount,
                              Random& random) {
  std::vector<double> factors;
  for (const Layout& layout : experiment.rule().inputs) {
    factors.push_back(has_product(layout) ? 1 : 1 - amount * (0.25 + random.unit()));
  }
  return rerun(experiment, outcome, [&](size_t input, const Tensor& tensor) {
    if (!is_inexact(tensor.dtype())) return tensor;
    Tensor scaled = tensor.clone();
    for (double& value : scaled.data<double>()) value *= factors[input];
    scaled.narrow();
    return scaled;
  });
}

/// A generous bound on the numbers inside the kernel: an input, an output, or a product of inputs.
double working_size(const Outcome& outcome, size_t output) {
  double size = largest_magnitude(outcome.expected[output]);
  for (const Tensors& outputs : outcome.run.outputs) {
    size = std::max(size, largest_magnitude(outputs[output]));
  }
  double product = 1;
  for (size_t input = 0; input < outcome.inputs.size(); ++input) {
    double largest = 0;
    for (const Tensors& locals : outcome.run.inputs) {
      largest = std::max(largest, largest_magnitude(locals[input]));
    }
    size = std::max(size, largest * product);
    product *= std::max(largest, 1.0);
  }
  return size;
}

/// One output under one layout, followed through reruns.
struct Probe {
  size_t output;
  const Layout& layout;
  const Mesh& mesh;
  DType precision;
  const Shape& shape;

  /// Nothing if the rerun's output has other shapes. No cells if it is right. The other outputs may
  /// well change theirs: `_embedding_bag` fills one only in float64.
  std::optional<Mismatch> in(const Outcome& outcome) const {
    std::vector<const Tensor*> buffer;
    const Locals locals = outcome.locals(output, buffer);
    const Tensor& expected = outcome.expected[output];
    if (!is_inexact(expected.dtype()) || expected.shape() != shape ||
        compare_shapes(locals, layout, mesh, expected)) {
      return std::nullopt;
    }
    // A result that has outgrown 16 bits is held to float32's standard.
    const bool outgrown = is_half(precision) && !is_half(expected.dtype());
    return compare_values(locals, layout, mesh, expected, {outgrown ? DType::Float32 : precision})
        .value_or(Mismatch{});
  }

  double error(const Outcome& outcome, const Mismatch& mismatch, int64_t cell) const {
    return mismatch.actual ? mismatch.actual->at(cell) - outcome.expected[output].at(cell) : 0;
  }
};

void keep_common(std::vector<int64_t>& cells, const Mismatch& other) {
  std::erase_if(cells,
                [&](int64_t cell) { return !std::ranges::binary_search(other.cells, cell); });
}

/// Whether the factors of a product are so large that others may have underflowed, even in double
/// precision: exp(-900) * exp(900) is no refutation of exp(0).
bool leaves_float_range(const Outcome& outcome, const Probe& probe) {
  const auto is_vast = [](double value) { return std::abs(value) > highest(DType::Float32); };
  return has_product(probe.layout) &&
         std::ranges::any_of(outcome.run.outputs, [&](const Tensors& outputs) {
           return std::ranges::any_of(outputs[probe.output].data<double>(), is_vast);
         });
}

/// Removes from `cells` those whose error in `mismatch` is small and does not survive rescaling.
void drop_noise(Experiment& experiment, const Outcome& outcome, const Probe& probe,
                const Mismatch& mismatch, std::vector<int64_t>& cells) {
  if (leaves_float_range(outcome, probe)) return cells.clear();
  // A kernel may work in float32 whatever it is given.
  const double grain = std::max(epsilon(outcome.expected[probe.output].dtype()), 0x1p-23);
  const double size = working_size(outcome, probe.output);
  const auto error = [&](int64_t cell) { return probe.error(outcome, mismatch, cell); };
  const auto is_within = [&](double bound) {
    return [&, bound](int64_t cell) { return std::abs(error(cell)) <= bound; };
  };
  // A term that a double absorbs is lost in the same way at every scale.
  std::erase_if(cells, is_within(256 * epsilon(DType::Float64) * size));
  if (!std::ranges::all_of(cells, is_within(8 * grain * std::max(size, 1.0)))) return;

  Random random(0);
  for (int round = 0; round < kRescalings && !cells.empty(); ++round) {
    const auto again = rescaled(experiment, outcome, std::max(8 * grain, 0x1p-10), random);
    const auto found = again ? probe.in(again->outcome()) : std::nullopt;
    if (!found) continue;
    keep_common(cells, *found);
    std::erase_if(cells, [&](int64_t cell) {
      const double ratio = probe.error(again->outcome(), *found, cell) / error(cell);
      return ratio < 0.5 || ratio > 2;
    });
  }
}

}  // namespace

void RoundingCheck::discount(size_t output, const Layout& layout, Mismatch& mismatch) {
  Experiment& wide = experiment_.widened();
  if (!widening_tried_ && &wide != &experiment_) {
    wide_ = rerun(wide, outcome_,
                  [](size_t, const Tensor& tensor) { return tensor.to(widen(tensor.dtype())); });
  }
  widening_tried_ = true;

  const Tensor& expected = outcome_.expected[output];
  const Probe probe{output, layout, wide.subject().mesh(), expected.dtype(), expected.shape()};
  if (wide_) {
    if (const auto precise = probe.in(wide_->outcome())) {
      keep_common(mismatch.cells, *precise);
      if (mismatch.cells.empty()) return;
      return drop_noise(wide, wide_->outcome(), probe, *precise, mismatch.cells);
    }
  }
  if (const auto own = probe.in(outcome_)) keep_common(mismatch.cells, *own);
  if (!mismatch.cells.empty()) drop_noise(experiment_, outcome_, probe, mismatch, mismatch.cells);
}

}  // namespace shardcheck
