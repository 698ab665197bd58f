#pragma once

#include <optional>
#include <vector>

#include "mesh/shares.h"
#include "op/call.h"
#include "op/trace.h"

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
  /// How large an integer gets, unless a range or a landmark asks for more.
  double reach = 0;
  /// Where the code may change its behaviour, in ascending order. The dtype holds each.
  std::vector<double> landmarks;

  bool allows(double value) const {
    return full.contains(value) || std::ranges::count(spec.also, value) > 0;
  }
};

/// The values that trials give a call's inputs.
class Domain {
 public:
  /// Throws an InputError for a range that holds no value of its dtype.
  explicit Domain(const Call& call);

  /// Adds the constants that the code has.
  void aim_at(const Trace& trace);
  /// Keeps floats within the integer dtype that the call casts them to, if `results` show that it
  /// does. Returns whether that changed anything.
  bool avoid_undefined_casts(const Call& call, TensorList results);
  /// For a kernel that takes integers as sizes, which 2^32 would run out of memory.
  void keep_integers_small();

  const std::vector<InputDomain>& inputs() const { return inputs_; }
  ShareLimits share_limits(size_t input) const;

  /// Whether the operator is defined on `tensor`, as the full value or a share of `input`.
  bool is_defined(size_t input, const Tensor& tensor) const;

 private:
  std::vector<InputDomain> inputs_;
};

/// Makes each -0 of an inexact tensor 0. Shares cannot keep the sign of a zero, and which of two
/// zeros is the larger is up to the collective, so no fault may rest on it.
void clear_signs_of_zeros(Tensor& tensor);

/// The reach of int32 and int64 where they may be sizes.
inline constexpr double kSmallReach = 1000;

}  // namespace shardcheck
