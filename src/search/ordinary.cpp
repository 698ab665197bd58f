#include "search/ordinary.h"

#include <algorithm>

#include "search/roles.h"

namespace shardcheck {
namespace {

template <class Test>
bool any_tensor_in(const Value& value, Test test) {
  bool found = false;
  for_each_of<TensorSpec>(value, [&](const TensorSpec& tensor) { found = found || test(tensor); });
  return found;
}

bool is_thin(const TensorSpec& tensor) {
  const bool is_constant = tensor.range && tensor.range->low == tensor.range->high;
  return is_constant || std::ranges::any_of(tensor.shape, [](int64_t size) { return size <= 1; });
}

bool holds_floats(const TensorSpec& tensor) { return is_float(tensor.dtype); }

}  // namespace

bool is_custom(const Operator& op) {
  return !op.checks_everything() && !op.name().starts_with("aten.") &&
         !op.name().starts_with("prims.");
}

bool keeps_floats(const Call& example, const Call& variant) {
  return std::ranges::equal(example.args, variant.args, [](const auto& before, const auto& after) {
    return !any_tensor_in(before.value, holds_floats) ||
           (!after.value.is_number() && !any_tensor_in(after.value, std::not_fn(holds_floats)));
  });
}

bool is_in_domain(const Operator& op, std::span<const Case> drawn, const Call& call) {
  return drawn.empty() || !is_custom(op) ||
         std::ranges::any_of(drawn, [&](const Case& one) { return keeps_floats(one.call, call); });
}

OrdinaryTensors::OrdinaryTensors(const Operator& op, std::span<const Case> drawn) {
  if (is_custom(op) && !drawn.empty()) drawn = drawn.first(1);
  for (size_t i = 0; i < op.schema().parameters.size(); ++i) {
    const auto has = [&](auto test) {
      return std::ranges::any_of(
          drawn, [&](const Case& one) { return any_tensor_in(one.call.args[i].value, test); });
    };
    const auto has_dims_and_room = [](const TensorSpec& tensor) {
      return !tensor.shape.empty() && !is_thin(tensor);
    };
    may_be_thin_.push_back(has(is_thin) && !has(has_dims_and_room));
  }
  may_be_scalars_ =
      std::ranges::all_of(drawn, [](const Case& one) { return largest_numel(one.call) <= 1; });
}

bool OrdinaryTensors::operator()(const Case& instance) const {
  for (size_t i = 0; i < may_be_thin_.size(); ++i) {
    if (!may_be_thin_[i] && any_tensor_in(instance.call.args[i].value, is_thin)) return false;
  }
  return may_be_scalars_ || largest_numel(instance.call) > 1;
}

}  // namespace shardcheck
