#pragma once

#include <optional>
#include <vector>

#include "engine/judge/experiment.h"

namespace shardcheck {

/// One trial on given values, `locals[input][rank]`: its counterexample, nothing if the rule
/// passes, or a rejection if the trial shows nothing.
Expected<std::optional<Counterexample>> run_trial(Experiment& experiment, TensorList inputs,
                                                  const std::vector<Tensors>& locals);

}  // namespace shardcheck
