#include "calls/safety.h"

#include <algorithm>

#include "calls/roles.h"

namespace shardcheck {
namespace {

bool has_segments(const Call& call) {
  return std::ranges::any_of(call.args, [](const Argument& arg) {
    return arg.value.is<TensorSpec>() &&
           (arg.name.ends_with("offsets") || arg.name.ends_with("lengths"));
  });
}

/// A larger batch would be paired with pivots that are not there.
bool has_more_rows(const TensorSpec& tensor, const TensorSpec& than) {
  const auto rows = [](const Shape& shape) { return numel(shape, 0, shape.size() - 1); };
  return tensor.shape.size() > than.shape.size() || rows(tensor.shape) > rows(than.shape);
}

/// Offsets, pivots and the like describe the tensors beside them, and few kernels check that they
/// still do.
bool keeps_structure(const Call& before, const Call& after) {
  const auto old = before.tensors();
  const auto now = after.tensors();
  if (std::ranges::none_of(old, [](const TensorSpec* t) { return !is_data(*t) && t->values; })) {
    return true;
  }
  const bool segmented = has_segments(before);
  if (now.size() != old.size()) return now.size() < old.size() && !segmented;
  return std::ranges::equal(old, now, [&](const TensorSpec* a, const TensorSpec* b) {
    return a->shape == b->shape || (is_data(*a) && !segmented && !has_more_rows(*b, *a));
  });
}

/// A kernel that relates the sizes of many operands may divide by one of them.
bool may_divide_by_zero(const Call& call) {
  const auto is_tensor = [](const Argument& arg) { return arg.value.is<TensorSpec>(); };
  const auto is_empty = [](const TensorSpec* tensor) { return numel(tensor->shape) == 0; };
  return std::ranges::count_if(call.args, is_tensor) > 2 &&
         std::ranges::any_of(call.tensors(), is_empty);
}

}  // namespace

bool is_safe_change(const Call& before, const Call& after) {
  return keeps_structure(before, after) &&
         (!may_divide_by_zero(after) || may_divide_by_zero(before));
}

}  // namespace shardcheck
