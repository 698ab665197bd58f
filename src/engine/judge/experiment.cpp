#include "engine/judge/experiment.h"

#include <algorithm>

namespace shardcheck {

bool Outcome::is_complete() const {
  return (run.labels.empty() || run.labels.size() == expected.size()) &&
         std::ranges::all_of(run.outputs, [&](const Tensors& outputs) {
           return outputs.size() == expected.size();
         });
}

void Experiment::run(TensorList inputs, TensorList expected, MeshRun& run) {
  if (!kernel_) kernel_ = pinned_->distribute(rule_, expected);
  run.outputs.resize(run.inputs.size());
  for (Tensors& outputs : run.outputs) outputs.clear();
  run.labels.clear();
  run.end = MeshRun::End::Finished;
  kernel_(inputs, run);
}

Experiment& Experiment::shadow() {
  PinnedCall& wide = pinned_->shadow();
  if (&wide == pinned_) return *this;
  if (!shadow_) shadow_ = std::make_unique<Experiment>(wide, rule_);
  return *shadow_;
}

}  // namespace shardcheck
