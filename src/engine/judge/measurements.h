#pragma once

#include <optional>

#include "engine/judge/rerun.h"

namespace shardcheck {

/// One recombined output in the real run and in its shadow, and what is known of their rounding.
struct Measurements {
  /// `shadow` and `log` are those of the outcome's shadow, if it has one. A model's output has a
  /// `model_size`.
  Measurements(Experiment& experiment, const Outcome& outcome, const Recombined& output,
               const std::optional<Rerun>& shadow, const ShadowLog& log, Reruns& reruns,
               std::optional<double> model_size);

  Run real;
  /// The shadow, or the real run again if there is none.
  Run wide;
  bool has_shadow;
  const ShadowLog& log;
  /// What steers the shadow. Null unless it follows the real run's path.
  ShadowLog* steering;
  /// Whether the kernel may have many steps, none of which can be seen.
  bool is_opaque;
  bool is_float;
  bool is_model;

  /// The dtypes with the largest rounding errors in the real run, and in `wide`.
  DType coarsest = DType::Float64;
  DType precision = DType::Float64;
  /// Whether `wide` is more precise than every step of the real run.
  bool is_finer = true;
  /// Below it the real run may lose digits.
  double least_normal = 0;
  /// A generous bound on the numbers inside the kernel: an input, an output, or a product of
  /// inputs. In a model, where that product would be vast, it is the size of the output.
  double working_size = 0;
  /// The largest output, on any rank.
  double output_size = 0;

  /// Whether the product of two inputs may be too small for the real run.
  bool may_underflow() const;
  /// Whether the factors of a product are so large that others may have underflowed, even in double
  /// precision: exp(-900) * exp(900) is no refutation of exp(0).
  bool has_vast_factors() const;
  /// Whether a rank overflows in `wide` too, because that is no wider than the real run.
  bool overflows() const;
  /// Whether a minimum or a maximum may have passed over a share that overflowed.
  bool hides_an_overflow() const;
};

}  // namespace shardcheck
