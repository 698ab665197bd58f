#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "op/call.h"

namespace shardcheck {

/// The operator calls of one run, in order.
///
/// Tensors are numbered: the run's inputs first, then the results of each step in turn. A step that
/// writes to a tensor gives it a new number.
struct Trace {
  /// The number of a tensor that the run neither was given nor made, such as a module's weight.
  static constexpr int kClosedOver = -1;

  struct Step {
    /// "aten.clamp.default", "lax.gt".
    std::string op;
    /// A tensor that depends on no input has its `values` if it is small, and a `range` if few
    /// differ.
    Call call;
    /// The number of each of `call.tensors()`.
    std::vector<int> operands;
    std::vector<TensorSpec> results;

    /// The qualified name of the innermost module, and the user's line, where they are known.
    std::string module;
    std::string file;
    int line = 0;

    bool operator==(const Step&) const = default;
  };

  /// None if the kernel is opaque, as a NumPy function is.
  std::vector<Step> steps;
  /// The numbers in the source code that ran. They show what Python itself compares.
  std::vector<double> literals;
};

/// What a shadow and the judge tell each other. A shadow is a run in float64 that follows the real
/// run's path; see `Operator::shadow`.
///
/// A *decision* is a step whose result jumps as its float operands change: a comparison, an argmax,
/// a `floor`, a cast to an integer.
struct ShadowLog {
  /// Set by the judge. Unless it is 0, it seeds a nudge to each value that a step has rounded: a
  /// relative change of up to `nudge_size`. Equal values get equal nudges, so exact ties stay.
  uint64_t nudge = 0;
  double nudge_size = 0;

  /// Whether nudges might turn a decision.
  bool close_call = false;
  /// Whether the real run decided otherwise than the shadow, or underflowed where it did not.
  bool strayed = false;
  /// Whether such a decision chose a shape or a branch, which the shadow then had to follow.
  bool diverted = false;
  /// Whether a float was cast to an integer dtype that cannot hold it.
  bool undefined = false;
  /// The coarsest dtype whose rounding got into the shadow, as through `item()` or a kernel that
  /// has no float64 form.
  DType precision = DType::Float64;
  /// The dtypes that any real run so far has rounded to. A rank may cast where the trace does not.
  std::set<DType> dtypes;

  /// Readies it for the next run.
  void reset(uint64_t next_nudge = 0, double size = 0) {
    *this = {.nudge = next_nudge, .nudge_size = size, .dtypes = std::move(dtypes)};
  }
};

}  // namespace shardcheck
