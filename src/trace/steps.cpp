#include "trace/steps.h"

#include <algorithm>
#include <array>

namespace shardcheck {
namespace {

/// `_local_scalar_dense` is `item()`, and `tolist` stands for any other way out to Python.
constexpr std::array<std::string_view, 5> kCounting = {"_local_scalar_dense", "bincount", "one_hot",
                                                       "repeat_interleave", "tolist"};
constexpr std::array<std::string_view, 6> kSelecting = {
    "_unique2", "index", "masked_select", "nonzero", "unique_consecutive", "unique_dim"};

bool reads(const Trace::Step& step, bool (*is_wanted)(DType)) {
  return std::ranges::any_of(step.call.tensors(), is_wanted, &TensorSpec::dtype);
}

}  // namespace

std::string_view short_name(const Trace::Step& step) {
  std::string_view name = step.op;
  name.remove_prefix(name.find('.') + 1);
  name = name.substr(0, name.find('.'));
  if (name.ends_with('_')) name.remove_suffix(1);
  return name;
}

std::vector<DType> inexact_dtypes(const Trace& trace) {
  std::vector<DType> dtypes;
  const auto note = [&](DType dtype) {
    if (is_inexact(dtype) && std::ranges::count(dtypes, dtype) == 0) dtypes.push_back(dtype);
  };
  for (const Trace::Step& step : trace.steps) {
    for (const TensorSpec* operand : step.call.tensors()) note(operand->dtype);
    for (const TensorSpec& result : step.results) note(result.dtype);
  }
  return dtypes;
}

bool has_dynamic_shapes(const Trace& trace) {
  return std::ranges::any_of(trace.steps, [](const Trace::Step& step) {
    const std::string_view name = short_name(step);
    if (name == "index") return reads(step, [](DType dtype) { return dtype == DType::Bool; });
    return std::ranges::count(kCounting, name) + std::ranges::count(kSelecting, name) > 0;
  });
}

bool counts_up_to_values(const Trace& trace) {
  return std::ranges::any_of(trace.steps, [](const Trace::Step& step) {
    return std::ranges::count(kCounting, short_name(step)) > 0 && reads(step, is_integer);
  });
}

}  // namespace shardcheck
