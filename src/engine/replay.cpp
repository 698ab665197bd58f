#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "engine/check.h"
#include "engine/judge/single_trial.h"
#include "mesh/decompose.h"

namespace shardcheck {
namespace {

/// Non-finite elements must come back as they are; the finite ones are compared as outputs are.
bool is_split_of(const Tensor& whole, const Tensors& locals, const Layout& layout,
                 const Mesh& mesh) {
  if (std::ssize(locals) != mesh.ranks()) return false;
  const auto addresses = addresses_of(locals);
  if (compare_shapes(addresses, layout, mesh, whole)) return false;
  const auto wrong = compare_values(addresses, layout, mesh, whole);
  return !wrong || std::ranges::all_of(wrong->cells, [&](int64_t cell) {
    return is_inexact(whole.dtype()) && is_same_value(wrong->actual->at(cell), whole.at(cell));
  });
}

/// The full inputs. A counterexample whose locals are no split of them would refute any rule.
Tensors verified_inputs(const PinnedCall& pinned, const Rule& rule,
                        const std::vector<Tensors>& locals) {
  const auto tensors = pinned.call().tensors();
  Tensors inputs;
  for (size_t input = 0; input < tensors.size(); ++input) {
    const auto fail = [&](std::string_view problem) {
      return InputError(fmt::format("the counterexample's '{}' {}",
                                    pinned.call().tensor_names()[input], problem));
    };
    const std::optional<Tensor>& values = tensors[input]->values;
    if (!values) throw fail("has no values");
    if (locals.size() != tensors.size() ||
        !is_split_of(*values, locals[input], pinned.handed_layout(rule, input), pinned.mesh())) {
      throw fail("is not what its locals give under " + to_string(rule.inputs[input]));
    }
    inputs.push_back(*values);
  }
  return inputs;
}

}  // namespace

Judgement replay(const Operator& op, const Counterexample& counterexample) {
  PinnedCall pinned(op, counterexample.call, counterexample.mesh, counterexample.tolerance);
  Experiment experiment(pinned, fit_inputs(op, pinned.call(), pinned.mesh(), counterexample.rule));
  const Tensors inputs = verified_inputs(pinned, experiment.rule(), counterexample.locals);
  auto found = run_trial(experiment, inputs, counterexample.locals);
  if (!found) return {experiment.rule(), Verdict::Error, 0, found.error()};
  if (!*found) return {experiment.rule(), Verdict::Holds, 1};
  (*found)->origin = counterexample.origin;
  const Rule rule = (*found)->rule;
  return {rule, Verdict::Refuted, 1, "", std::move(*found)};
}

}  // namespace shardcheck
