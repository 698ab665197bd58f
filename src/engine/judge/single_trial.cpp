#include "engine/judge/single_trial.h"

#include "engine/judge/inspection.h"
#include "engine/trial/domain.h"

namespace shardcheck {

Expected<std::optional<Counterexample>> run_trial(Experiment& experiment, TensorList inputs,
                                                  const std::vector<Tensors>& locals) {
  PinnedCall& pinned = experiment.pinned();
  Tensors expected;
  if (const Status status = pinned.run(inputs, expected); !status) {
    return reject(why_set_aside(SetAside::FullCallFails, status.error()));
  }
  if (!pinned.are_finite(expected)) return reject(why_set_aside(SetAside::NotFinite));
  const auto& outputs = experiment.rule().outputs;
  if (!outputs.empty() && outputs.size() != expected.size()) {
    return reject("the rule does not have one item for each output");
  }

  Domain domain(pinned.call());
  domain.avoid_undefined_casts(pinned.call(), expected);
  MeshRun run;
  run.inputs.resize(pinned.mesh().ranks());
  for (size_t input = 0; input < inputs.size(); ++input) {
    bool defined = domain.is_defined(input, inputs[input]);
    for (size_t rank = 0; rank < run.inputs.size(); ++rank) {
      defined = defined && domain.is_defined(input, locals[input][rank]);
      run.inputs[rank].push_back(locals[input][rank]);
    }
    if (!defined) return reject(why_set_aside(SetAside::Undefined));
  }
  experiment.run(inputs, expected, run);
  if (run.end == MeshRun::End::Declined)
    return reject(why_set_aside(SetAside::Declined, run.message));
  std::vector<const Tensor*> buffer;
  const Outcome outcome{inputs, expected, run};
  Inspection inspection(experiment, outcome, buffer);
  auto found = inspection.refute(experiment.rule());
  if (found || !inspection.is_undecided()) return found;
  return reject(why_set_aside(inspection.set_aside().value()));
}

}  // namespace shardcheck
