#include "kernels/arguments.h"

#include "kernels/support/promotion.h"

namespace shardcheck::kernels {
namespace {

Scalar scalar_of(const Value& number) {
  const double real = number.number();
  if (number.is<int64_t>()) return {DType::Int64, real, number.as<int64_t>()};
  return {number.is<bool>() ? DType::Bool : DType::Float64, real, truncate_to_integer(real)};
}

}  // namespace

Slot::Slot(const Value& argument, size_t first_input, DType common)
    : value(argument), first_input(first_input) {
  for_each_leaf(argument, [&](const Value& leaf) {
    if (leaf.is<TensorSpec>()) ++input_count;
    if (!leaf.is_number()) return;
    scalar = scalar_of(leaf);
    integers.push_back(scalar.integer);
    reals.push_back(scalar.real);
  });
  if (argument.is_number()) {
    number = Tensor(scalar.dtype, {});
    with_storage(scalar.dtype, [&]<class T>(T) { number.data<T>()[0] = scalar.as<T>(); });
    if (!is_complex(common)) promoted = number.to(promote_by_number(common, scalar.dtype));
  }
}

std::vector<Slot> slots_of(const Call& call) {
  std::vector<Slot> slots;
  slots.reserve(call.args.size());
  DType common = DType::Bool;
  for (const TensorSpec* spec : call.tensors()) common = promote_types(common, spec->dtype);
  size_t inputs = 0;
  for (const Argument& arg : call.args)
    inputs += slots.emplace_back(arg.value, inputs, common).input_count;
  return slots;
}

OptionalTensors Slot::optional_tensors(TensorList inputs) const {
  OptionalTensors tensors;
  size_t next = first_input;
  for (const Value& item : value.as<Value::List>()) {
    tensors.push_back(item.is<TensorSpec>() ? &inputs[next++] : nullptr);
  }
  return tensors;
}

}  // namespace shardcheck::kernels
