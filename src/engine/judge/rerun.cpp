#include "engine/judge/rerun.h"

#include <algorithm>
#include <cmath>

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
  if (!experiment.pinned().run(again.inputs, again.expected) ||
      again.expected.size() != outcome.expected.size()) {
    return std::nullopt;
  }
  again.is_finite = experiment.pinned().are_finite(again.expected);
  if (!again.is_finite) return again;
  for (const Tensors& locals : outcome.run.inputs) again.run.inputs.push_back(changed(locals));
  experiment.run(again.inputs, again.expected, again.run);
  const bool comparable =
      again.run.end == MeshRun::End::Finished && again.outcome().is_complete() &&
      std::ranges::equal(again.run.labels, outcome.run.labels, {}, &Label::layout, &Label::layout);
  return comparable ? std::optional(std::move(again)) : std::nullopt;
}

}  // namespace

std::optional<Rerun> rerun_widened(Experiment& shadow, const Outcome& outcome,
                                   std::span<const double> constants) {
  return rerun(shadow, outcome, [&](size_t, const Tensor& tensor) {
    if (widen(tensor.dtype()) == tensor.dtype()) return tensor;
    Tensor wide = tensor.to(widen(tensor.dtype()));
    for (const double constant : constants) {
      const double held = narrow(constant, tensor.dtype());
      if (held != 0 && std::isfinite(held))
        std::ranges::replace(wide.data<double>(), held, constant);
    }
    return wide;
  });
}

std::optional<Sides> Run::scaled(double factor) const {
  const auto scale = [&](size_t input, const Tensor& tensor) {
    const Layout& layout = experiment.rule().inputs[input];
    if (!is_inexact(tensor.dtype()) || has_reduction(layout, Reduction::Product)) return tensor;
    Tensor scaled = tensor.clone();
    for (double& value : scaled.data<double>()) value *= factor;
    scaled.narrow();
    return scaled;
  };
  const auto [known, is_new] = reruns.scaled.try_emplace({&experiment, factor});
  if (is_new) known->second = rerun(experiment, outcome, scale);
  return output.in(known->second);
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
