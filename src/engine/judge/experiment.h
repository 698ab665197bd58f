#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "engine/judge/compare.h"
#include "engine/trial/pinned_call.h"

namespace shardcheck {

/// One run on the mesh, beside the full call on the same values.
struct Outcome {
  TensorList inputs;
  TensorList expected;
  const MeshRun& run;

  /// Each rank's `output`, in `buffer`.
  Locals locals(size_t output, std::vector<const Tensor*>& buffer) const {
    buffer.clear();
    for (const Tensors& outputs : run.outputs) buffer.push_back(&outputs[output]);
    return buffer;
  }

  /// Whether every rank gave as many outputs as the full call.
  bool is_complete() const;
};

/// A pinned call under one rule's input placements: the kernel that runs it on the mesh.
class Experiment {
 public:
  /// `rule` is as `Distribution` describes it.
  Experiment(PinnedCall& pinned, Rule rule) : pinned_(&pinned), rule_(std::move(rule)) {}

  PinnedCall& pinned() const { return *pinned_; }
  const Rule& rule() const { return rule_; }

  /// Fills `run` from `run.inputs`.
  void run(TensorList inputs, TensorList expected, MeshRun& run);

  /// The same experiment on the call's shadow.
  Experiment& shadow();

 private:
  PinnedCall* pinned_;
  Rule rule_;
  MeshKernel kernel_;
  std::unique_ptr<Experiment> shadow_;
};

}  // namespace shardcheck
