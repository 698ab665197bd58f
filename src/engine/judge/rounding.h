#pragma once

#include <optional>
#include <vector>

#include "engine/judge/rerun.h"
#include "engine/set_aside.h"

namespace shardcheck {

/// Tells the real mismatches of one outcome from rounding, by measuring it.
///
/// Both sides run again as *shadows*, in float64. A mismatch is rounding if the shadows agree to
/// within their own noise, and the real sides differ by no more than their dtypes explain.
class RoundingCheck {
 public:
  RoundingCheck(Experiment& experiment, const Outcome& outcome)
      : experiment_(experiment), outcome_(outcome) {}

  /// Removes the cells that are no fault from those in which `output` is wrong. If that is all of
  /// them, it returns why.
  std::optional<SetAside> discount(const Recombined& output, const Tensor& actual,
                                   std::vector<int64_t>& cells);

  /// Whether rounding changed a shape or a branch of the real run, so that it shows nothing.
  bool is_diverted();

 private:
  void run_shadow();
  double model_size(size_t output);

  Experiment& experiment_;
  const Outcome& outcome_;
  bool shadow_tried_ = false;
  std::optional<Rerun> shadow_;
  ShadowLog log_;
  Reruns reruns_;
  /// The largest element of a model's median output.
  std::optional<double> usual_size_;
};

}  // namespace shardcheck
