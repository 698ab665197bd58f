#pragma once

#include <map>
#include <optional>

#include "engine/judge/experiment.h"

namespace shardcheck {

/// A repetition of an outcome on changed inputs.
struct Rerun {
  Tensors inputs;
  Tensors expected;
  MeshRun run;
  /// If the full result is not, the ranks have not run.
  bool is_finite = true;

  Outcome outcome() const { return {inputs, expected, run}; }
};

/// Runs `outcome` again with its floats in double precision. It gives nothing if the new
/// run is not comparable: it fails, or has other outputs. An element that is one of `constants`, as
/// its dtype holds it, becomes that constant with all its digits.
std::optional<Rerun> rerun_widened(Experiment& shadow, const Outcome& outcome,
                                   std::span<const double> constants = {});

/// The reruns of one outcome, which all of its outputs are measured on.
struct Reruns {
  /// By the experiment and the factor of its inputs.
  std::map<std::pair<const Experiment*, double>, std::optional<Rerun>> scaled;
  /// By the seed and the size of the nudges.
  std::map<std::pair<int, double>, std::optional<Rerun>> nudged;
};

/// The two things that a rule says are equal.
struct Sides {
  Tensor expected;
  /// The ranks' outputs recombined.
  Tensor actual;

  double error(int64_t cell) const { return actual.at(cell) - expected.at(cell); }
};

/// One way to recombine one output, to be followed through reruns.
struct Recombined {
  size_t output;
  Layout layout;
  int view;
  Mesh mesh;
  Shape shape;

  /// Nothing if the output has other shapes there. The other outputs may well change theirs:
  /// `_embedding_bag` fills one only in float64.
  std::optional<Sides> in(const Outcome& outcome) const;
  std::optional<Sides> in(const std::optional<Rerun>& rerun) const {
    return rerun && rerun->is_finite ? in(rerun->outcome()) : std::nullopt;
  }
};

/// An outcome, and the two sides of one of its outputs.
struct Run {
  Experiment& experiment;
  Outcome outcome;
  const Recombined& output;
  Sides sides;
  Reruns& reruns;

  /// The sides with each float input times `factor`, which keeps ties, zeros and splits. A product
  /// of shares would not keep, so such an input stays as it is.
  std::optional<Sides> scaled(double factor) const;
};

}  // namespace shardcheck
