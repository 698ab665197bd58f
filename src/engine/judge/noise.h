#pragma once

#include <vector>

#include "engine/judge/rerun.h"

namespace shardcheck {

/// For each cell of an output, how far rounding moves its two sides between them.
using Noise = std::vector<double>;

/// Measures a kernel's rounding without seeing inside it.
///
/// The inputs are scaled by several factors within `span` of 1. Exact results would lie on a smooth
/// curve, so what a cubic leaves of them is noise. The run itself is not among the points, and so a
/// step of the function at its very values does not count as noise. Zeros if the reruns fail.
Noise noise_of_scalings(const Run& run, double span);

/// A span that is many rounding errors of `precision` long, and on which a smooth function is all
/// but a cubic.
double span_for(DType precision);

/// How far the sides move in `runs` runs of a shadow that nudges each value which it has rounded,
/// by up to `size` of itself. This sees what no change of the inputs does, such as `x + 1e6` losing
/// a tiny `x`.
Noise noise_of_nudges(const Run& shadow, ShadowLog& log, double size, int runs);

}  // namespace shardcheck
