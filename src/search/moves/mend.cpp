#include <algorithm>
#include <cmath>

#include "search/edits.h"
#include "search/roles.h"

namespace shardcheck {
namespace {

/// Moves could grow the other sizes of an empty tensor without end.
constexpr double kLargestEmptyExtent = 40'000;

bool has_segments(const Schema& schema, const Call& call) {
  return std::ranges::any_of(call.args, [&](const Argument& arg) {
    const Role role = schema.find(arg.name)->role;
    return arg.value.is<TensorSpec>() && (role == Role::Offsets || role == Role::Lengths);
  });
}

/// A larger batch would be paired with pivots that are not there.
bool has_more_rows(const TensorSpec& tensor, const TensorSpec& than) {
  const auto rows = [](const Shape& shape) { return numel(shape, 0, shape.size() - 1); };
  return tensor.shape.size() > than.shape.size() || rows(tensor.shape) > rows(than.shape);
}

/// Offsets, pivots and the like describe the tensors beside them, and few kernels check that they
/// still do.
bool keeps_structure(const Schema& schema, const Call& before, const Call& after) {
  const auto old = before.tensors();
  const auto now = after.tensors();
  if (std::ranges::none_of(old, [](const TensorSpec* t) { return !is_data(*t) && t->values; })) {
    return true;
  }
  const bool segmented = has_segments(schema, before);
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

bool is_vast_and_empty(const Shape& shape) {
  double extent = 1;
  for (const int64_t size : shape) extent *= static_cast<double>(std::max<int64_t>(size, 1));
  return numel(shape) == 0 && extent > kLargestEmptyExtent;
}

/// A new dtype may have no value in the tensor's range.
bool has_values_to_draw(const TensorSpec& tensor) {
  if (!tensor.range || is_inexact(tensor.dtype)) return true;
  return std::ceil(std::max(tensor.range->low, lowest(tensor.dtype))) <=
         std::min(tensor.range->high, highest(tensor.dtype));
}

/// Crops or tiles fixed values to their tensor's new shape, which keeps a matrix definite or
/// triangular. False if they are integers: offsets and pivots would turn invalid.
bool refit_values(TensorSpec& tensor) {
  if (!tensor.values || tensor.values->shape() == tensor.shape) return true;
  const Tensor old = *tensor.values;
  if (!is_float(old.dtype()) || old.numel() == 0) return false;
  const Shape strides = strides_of(old.shape());
  Tensor values(old.dtype(), tensor.shape);
  for (int64_t i = 0; i < values.numel(); ++i) {
    const Shape coordinates = coordinates_of(i, tensor.shape);
    int64_t source = 0;
    for (int back = 1; back <= std::min(old.ndim(), values.ndim()); ++back) {
      const int dim = old.ndim() - back;
      source += coordinates[values.ndim() - back] % old.size(dim) * strides[dim];
    }
    values.set(i, old.at(source));
  }
  tensor.values = values;
  return true;
}

std::vector<int64_t> counts_in(const Value& value) {
  std::vector<int64_t> counts;
  for_each_leaf(value, [&](const Value& leaf) {
    if (leaf.is<int64_t>()) counts.push_back(leaf.as<int64_t>());
    if (!leaf.is<TensorSpec>()) return;
    const Shape& shape = leaf.as<TensorSpec>().shape;
    for (int first = 0; first < shape.size(); ++first) {
      for (int last = first + 1; last <= shape.size(); ++last)
        counts.push_back(numel(shape, first, last));
    }
  });
  return counts;
}

/// A range that looks like one of indices follows what they count. A user may have declared it, so
/// it widens only if `may_widen`.
void refit_indices(const Call& before, Case& example, size_t input, bool may_widen) {
  TensorSpec& spec = *example.call.tensors()[input];
  if (!spec.range || !is_integer(spec.dtype) || spec.range->high > kMaxElements) return;
  auto& [low, high] = *spec.range;
  if (low != 0 && low != -high - 1) return;
  const auto count = count_after(before, example.call, {high + 1, high + 1});
  if (!count || (static_cast<double>(*count) > high && !may_widen)) return;
  high = static_cast<double>(*count - 1);
  low = low == 0 ? 0 : -high - 1;
  if (example.shares.empty() || example.shares[input].size() > 1) return;
  Tensor& values = example.shares[input][0] = example.shares[input][0].clone();
  for (int64_t i = 0; i < values.numel(); ++i) {
    if (!spec.allows(values.at(i))) values.set(i, std::clamp(values.at(i), low, high));
  }
}

}  // namespace

std::optional<int64_t> count_after(const Call& before, const Call& after, Range count) {
  std::optional<int64_t> least;
  for (size_t arg = 0; arg < before.args.size(); ++arg) {
    const std::vector<int64_t> old = counts_in(before.args[arg].value);
    const std::vector<int64_t> now = counts_in(after.args[arg].value);
    for (size_t i = 0; i < old.size() && old.size() == now.size(); ++i) {
      if (count.contains(static_cast<double>(old[i])) && now[i] > 0)
        least = std::min(least.value_or(now[i]), now[i]);
    }
  }
  return least;
}

bool mend(const Schema& schema, const Call& before, Case& example, Checks checks) {
  Call& call = example.call;
  const bool checks_all = checks == Checks::Everything;
  const bool may_crash = !keeps_structure(schema, before, call) ||
                         (may_divide_by_zero(call) && !may_divide_by_zero(before));
  if (may_crash && !checks_all) return false;

  const auto old = before.tensors();
  const auto tensors = call.tensors();
  for (size_t i = 0; i < tensors.size(); ++i) {
    TensorSpec& tensor = *tensors[i];
    if (is_vast_and_empty(tensor.shape) || !has_values_to_draw(tensor) || !refit_values(tensor)) {
      return false;
    }
    if (old.size() != tensors.size() || old[i]->shape != tensor.shape) tensor.strides.reset();
    refit_indices(before, example, i, checks_all);
  }
  return example.inputs.empty() || suits(call, example.inputs);
}

}  // namespace shardcheck
