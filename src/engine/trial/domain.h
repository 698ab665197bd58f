#pragma once

#include <optional>
#include <vector>

#include "mesh/shares.h"
#include "op/call.h"

namespace shardcheck {

/// The values that one tensor input may take.
struct InputDomain {
  TensorSpec spec;
  /// The bounds of its finite full values, which the dtype can hold.
  Range full;
  /// The bounds of its Partial shares.
  Range shares;
  /// Whether the full value may hold NaN and the infinities.
  bool non_finite = false;
  /// Whether the operator casts it to an integer, which is undefined outside `shares`.
  bool cast = false;
};

/// The values that trials give a call's inputs.
class Domain {
 public:
  /// Throws an InputError for a range that holds no value of its dtype.
  explicit Domain(const Call& call);

  /// Keeps floats within the integer dtype that the call casts them to, if `results` show that it
  /// does. Returns whether that changed anything.
  bool avoid_undefined_casts(const Call& call, TensorList results);

  const std::vector<InputDomain>& inputs() const { return inputs_; }
  /// The call's own numbers and their negations: where a threshold or a bound may lie.
  const std::vector<double>& landmarks() const { return landmarks_; }
  ShareLimits share_limits(size_t input) const;

  /// Whether the operator is defined on `tensor`, as the full value or a share of `input`.
  bool is_defined(size_t input, const Tensor& tensor) const;

 private:
  std::vector<InputDomain> inputs_;
  std::vector<double> landmarks_;
};

/// The size of ordinary values of an integer dtype: sums and products of a few do not overflow.
double everyday_limit(DType dtype);

}  // namespace shardcheck
