#include "engine/trial/domain.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "trace/constants.h"
#include "trace/steps.h"

namespace shardcheck {
namespace {

/// Beyond these a product of three values leaves the range of a double, and so of any shadow.
constexpr Range kLandmarkSizes{0x1p-340, 0x1p340};

/// int64's own extremes are no doubles, so its bounds stop a little short of them.
Range range_of(DType dtype) {
  if (dtype == DType::Int64) return {-0x1p63 + 1024, 0x1p63 - 1024};
  return {lowest(dtype), highest(dtype)};
}

/// The first value of `dtype` from `bound` on, going up if `direction` is 1 and down if it is -1.
double round_inward(double bound, int direction, DType dtype) {
  if (!is_inexact(dtype)) return direction > 0 ? std::ceil(bound) : std::floor(bound);
  const double rounded = narrow(bound, dtype);
  return (rounded - bound) * direction < 0 ? next_value(rounded, direction, dtype) : rounded;
}

Range intersect(const Range& a, const Range& b, DType dtype) {
  return {round_inward(std::max(a.low, b.low), 1, dtype),
          round_inward(std::min(a.high, b.high), -1, dtype)};
}

void add_landmarks(InputDomain& input, const std::vector<double>& constants) {
  const DType dtype = input.spec.dtype;
  for (const double constant : constants) {
    if (constant != 0 && !kLandmarkSizes.contains(std::abs(constant))) continue;
    const double held = is_inexact(dtype) ? narrow(constant, dtype) : std::round(constant);
    if (input.shares.contains(held)) input.landmarks.push_back(held + 0.0);
  }
  std::ranges::sort(input.landmarks);
  input.landmarks.erase(std::ranges::unique(input.landmarks).begin(), input.landmarks.end());
}

InputDomain domain_of(const TensorSpec& spec, const std::vector<double>& constants) {
  const Range all = range_of(spec.dtype);
  InputDomain input{.spec = spec,
                    .full = all,
                    .shares = all,
                    .non_finite = is_inexact(spec.dtype) && !spec.range,
                    .reach = reach_of(spec.dtype)};
  if (spec.range) input.full = intersect(*spec.range, all, spec.dtype);
  if (input.full.low > input.full.high && !spec.values) {
    throw InputError(fmt::format("the range [{}, {}] holds no {} value", spec.range->low,
                                 spec.range->high, to_string(spec.dtype)));
  }
  for (double& extra : input.spec.also) {
    if (is_inexact(spec.dtype)) {
      extra = narrow(extra, spec.dtype);
    } else if (!all.contains(extra) || extra != std::floor(extra)) {
      throw InputError(fmt::format("the extra value {} is no {}", extra, to_string(spec.dtype)));
    }
  }
  if (spec.values && is_inexact(spec.dtype)) {
    input.spec.values = spec.values->clone();
    clear_signs_of_zeros(*input.spec.values);
  }
  add_landmarks(input, constants);
  add_landmarks(input, {0});
  if (spec.range || (is_integer(spec.dtype) && item_size(spec.dtype) <= 2)) {
    const Range given = spec.range.value_or(all);
    if (std::isfinite(given.low)) add_landmarks(input, {input.full.low});
    if (std::isfinite(given.high)) add_landmarks(input, {input.full.high});
  }
  return input;
}

/// The integer dtype that a call makes of its floats: a result has it, and so does a dtype argument
/// or an integer input, such as the destination of a copy. Indices are no such input: they have
/// ranges, and do not come first with the result's shape.
std::optional<DType> cast_target(const Call& call, TensorList results) {
  if (results.empty() || !is_integer(results[0].dtype())) return std::nullopt;
  const DType target = results[0].dtype();
  bool named = false;
  for (const Argument& arg : call.args) {
    for_each_leaf(arg.value, [&](const Value& leaf) {
      if (leaf == Value(target)) named = true;
      if (!leaf.is<TensorSpec>()) return;
      const auto& spec = leaf.as<TensorSpec>();
      const bool is_destination = &spec == call.tensors()[0] && spec.shape == results[0].shape();
      if (spec.dtype == target && (is_destination || (!spec.range && !spec.values))) named = true;
    });
  }
  return named ? std::optional(target) : std::nullopt;
}

}  // namespace

void clear_signs_of_zeros(Tensor& tensor) {
  for (double& value : tensor.data<double>()) value += 0.0;
}

Domain::Domain(const Call& call) {
  const std::vector<double> constants = constants_in(call);
  for (const TensorSpec* spec : call.tensors()) inputs_.push_back(domain_of(*spec, constants));
}

void Domain::aim_at(const Trace& trace) {
  const auto constants = constants_by_input(trace, inputs_.size());
  for (size_t input = 0; input < inputs_.size(); ++input) {
    add_landmarks(inputs_[input], constants[input]);
  }
  if (counts_up_to_values(trace)) keep_integers_small();
}

void Domain::keep_integers_small() {
  for (InputDomain& input : inputs_) {
    if (is_integer(input.spec.dtype) && input.reach > INT16_MAX) input.reach = kSmallReach;
  }
}

bool Domain::avoid_undefined_casts(const Call& call, TensorList results) {
  const auto target = cast_target(call, results);
  if (!target) return false;
  bool changed = false;
  for (InputDomain& input : inputs_) {
    if (!is_inexact(input.spec.dtype) || input.cast) continue;
    input.cast = changed = true;
    input.non_finite = false;
    input.shares = intersect(input.shares, range_of(*target), input.spec.dtype);
    const Range full = intersect(input.full, input.shares, input.spec.dtype);
    if (full.low <= full.high) input.full = full;
  }
  return changed;
}

ShareLimits Domain::share_limits(size_t input) const {
  const InputDomain& domain = inputs_[input];
  return {domain.shares.low, domain.shares.high, domain.reach, domain.landmarks};
}

bool Domain::is_defined(size_t input, const Tensor& tensor) const {
  const InputDomain& domain = inputs_[input];
  return !domain.cast || std::ranges::all_of(tensor.data<double>(), [&](double value) {
    return domain.shares.contains(std::trunc(value));
  });
}

}  // namespace shardcheck
