#include "engine/judge/rerun.h"

#include <algorithm>

namespace shardcheck {
namespace {

/// Applies `change(input, tensor)` to each full input and local.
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
      again.expected.size() != outcome.expected.size()) {
    return std::nullopt;
  }
  again.is_finite = experiment.subject().are_finite(again.expected);
  if (!again.is_finite) return again;
  for (const Tensors& locals : outcome.run.inputs) again.run.inputs.push_back(changed(locals));
  experiment.run(again.inputs, again.expected, again.run);
  const bool comparable =
      again.run.end == MeshRun::End::Finished && again.outcome().is_complete() &&
      std::ranges::equal(again.run.labels, outcome.run.labels, {}, &Label::layout, &Label::layout);
  return comparable ? std::optional(std::move(again)) : std::nullopt;
}

}  // namespace

std::optional<Rerun> rerun_widened(Experiment& shadow, const Outcome& outcome) {
  return rerun(shadow, outcome,
               [](size_t, const Tensor& tensor) { return tensor.to(widen(tensor.dtype())); });
}

std::optional<Rerun> rerun_scaled(Experiment& experiment, const Outcome& outcome, double factor) {
  return rerun(experiment, outcome, [&](size_t input, const Tensor& tensor) {
    const Layout& layout = experiment.rule().inputs[input];
    if (!is_inexact(tensor.dtype()) || has_reduction(layout, Reduction::Product)) return tensor;
    Tensor scaled = tensor.clone();
    for (double& value : scaled.data<double>()) value *= factor;
    scaled.narrow();
    return scaled;
  });
}

std::optional<Sides> Recombined::in(const Outcome& outcome) const {
  std::vector<const Tensor*> buffer;
  const Locals locals = outcome.locals(output, buffer);
  const Tensor& expected = outcome.expected[output];
  if (expected.shape() != shape || compare_shapes(locals, layout, mesh, expected)) {
    return std::nullopt;
  }
  return Sides{expected, recombine(locals, layout, mesh, shape, view)};
}

}  // namespace shardcheck
