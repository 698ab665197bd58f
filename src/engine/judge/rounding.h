#pragma once

#include <memory>
#include <optional>

#include "engine/judge/experiment.h"

namespace shardcheck {

/// Tells the real float mismatches of one outcome from rounding, by running it again.
///
/// An error is rounding if it vanishes in double precision. One that is left, but is small beside
/// the numbers that went into it, is real only if it survives slight rescalings of the inputs:
/// these barely move a real error, and reshuffle rounding noise.
class RoundingCheck {
 public:
  RoundingCheck(Experiment& experiment, const Outcome& outcome)
      : experiment_(experiment), outcome_(outcome) {}

  /// Removes the cells that rounding explains from a value mismatch of `output` under `layout`.
  void discount(size_t output, const Layout& layout, Mismatch& mismatch);

  /// A repetition of an outcome on changed inputs.
  struct Rerun {
    Tensors inputs;
    Tensors expected;
    MeshRun run;

    Outcome outcome() const { return {inputs, expected, run}; }
  };

 private:
  Experiment& experiment_;
  const Outcome& outcome_;
  bool widening_tried_ = false;
  std::optional<Rerun> wide_;
};

}  // namespace shardcheck
