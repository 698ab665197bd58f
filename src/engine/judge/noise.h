#pragma once

#include <vector>

#include "engine/judge/rerun.h"

namespace shardcheck {

/// For each cell of an output, how far rounding moves its two sides between them.
using Noise = std::vector<double>;

/// Measures the rounding of `precision` in a kernel, without seeing inside it.
///
/// The inputs are scaled by several factors just below 1. Exact results would lie on a smooth
/// curve, so what a cubic leaves of them is noise. The outcome itself is not among the points, and
/// so a step of the function at its very values does not count as noise. Zeros if the reruns fail.
Noise noise_of_scalings(Experiment& experiment, const Outcome& outcome, const Recombined& output,
                        DType precision);

/// How far the sides move in `runs` runs of a shadow that nudges each value which it has rounded,
/// by up to `size` of itself. This sees what no change of the inputs does, such as `x + 1e6` losing
/// a tiny `x`.
Noise noise_of_nudges(Experiment& shadow, ShadowLog& log, const Outcome& outcome,
                      const Recombined& output, double size, int runs);

}  // namespace shardcheck
