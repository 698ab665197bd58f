#include "engine/trial/domain.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace shardcheck {
namespace {

constexpr int64_t kLandmarksPerTensor = 16;
/// Larger integers are sentinels, such as the end of a slice, and not thresholds.
constexpr double kLargestIntegerLandmark = 0x1p53;

/// int64's own extremes are no doubles, so its bounds stop a little short of them.
Range range_of(DType dtype) {
  if (dtype == DType::Int64) return {-0x1p63 + 1024, 0x1p63 - 1024};
  return {lowest(dtype), highest(dtype)};
}

/// The first value of `dtype` from `bound` on, going up if `direction` is 1 and down if it is -1.
double round_inward(double bound, int direction, DType dtype) {
  if (!is_inexact(dtype)) return direction > 0 ? std::ceil(bound) : std::floor(bound);
  double rounded = narrow(bound, dtype);
  double step = std::max(std::abs(bound) * epsilon(dtype) / 4, 0x1p-1074);
  for (; (rounded - bound) * direction < 0; step *= 2) {
    rounded = narrow(bound + direction * step, dtype);
  }
  return rounded;
}

Range intersect(const Range& a, const Range& b, DType dtype) {
  return {round_inward(std::max(a.low, b.low), 1, dtype),
          round_inward(std::min(a.high, b.high), -1, dtype)};
}

InputDomain domain_of(const TensorSpec& spec) {
  const Range all = range_of(spec.dtype);
  if (!spec.range) return {spec, all, all, is_inexact(spec.dtype)};
  const Range full = intersect(*spec.range, all, spec.dtype);
  if (full.low > full.high && !spec.values) {
    throw InputError(fmt::format("the range [{}, {}] holds no {} value", spec.range->low,
                                 spec.range->high, to_string(spec.dtype)));
  }
  return {spec, full, all};
}

std::vector<double> landmarks_of(const Call& call) {
  std::vector<double> landmarks;
  const auto add = [&](double value) {
    if (std::isfinite(value)) landmarks.insert(landmarks.end(), {value, 0 - value});
  };
  for (const Argument& arg : call.args) {
    // Lists of integers are sizes and dimensions, which would crowd out the scalars.
    const bool listed = arg.value.is<Value::List>();
    for_each_leaf(arg.value, [&](const Value& leaf) {
      if (leaf.is<double>()) add(leaf.number());
      if (leaf.is<int64_t>() && std::abs(leaf.number()) < kLargestIntegerLandmark &&
          (!listed || std::abs(leaf.number()) > 8)) {
        add(leaf.number());
      }
      if (!leaf.is<TensorSpec>()) return;
      const auto& spec = leaf.as<TensorSpec>();
      if (spec.values) {
        const int64_t cells = spec.values->cell_count();
        const int64_t stride = cells / kLandmarksPerTensor + 1;
        for (int64_t i = 0; i < cells; i += stride) add(spec.values->at(i));
      } else if (spec.range) {
        add(spec.range->low);
        add(spec.range->high);
      }
    });
  }
  add(0);
  std::ranges::sort(landmarks);
  landmarks.erase(std::ranges::unique(landmarks).begin(), landmarks.end());
  return landmarks;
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

double everyday_limit(DType dtype) {
  switch (dtype) {
    case DType::Bool:
      return 1;
    case DType::UInt8:
    case DType::Int8:
      return 8;
    case DType::Int16:
      return 32;
    case DType::Int32:
      return 256;
    default:
      return 1000;
  }
}

Domain::Domain(const Call& call) : landmarks_(landmarks_of(call)) {
  for (const TensorSpec* spec : call.tensors()) inputs_.push_back(domain_of(*spec));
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
  return {domain.shares.low, domain.shares.high, everyday_limit(domain.spec.dtype), landmarks_};
}

bool Domain::is_defined(size_t input, const Tensor& tensor) const {
  const InputDomain& domain = inputs_[input];
  return !domain.cast || std::ranges::all_of(tensor.data<double>(), [&](double value) {
    return domain.shares.contains(std::trunc(value));
  });
}

}  // namespace shardcheck
