#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "op/call.h"
#include "op/schema.h"

namespace shardcheck::kernels {

/// A `Scalar` argument. `dtype` is Bool, Int64 or Float64.
struct Scalar {
  DType dtype = DType::Int64;
  double real = 0;
  int64_t integer = 0;

  /// As `double`, `int64_t` or `bool`.
  template <class T>
  T as() const {
    if constexpr (std::is_floating_point_v<T>) return real;
    return integer;
  }
};

/// A `Tensor` or `Scalar` argument for which type promotion asks whether it was a plain number.
struct Operand {
  const Tensor& tensor;
  bool is_number;
};

/// A `Tensor?[]` argument.
using OptionalTensors = std::vector<const Tensor*>;
using Floats = std::span<const double>;
/// An argument that the kernel does not read.
struct Ignored {};

/// One argument of a bound call, converted once into each form that a kernel may ask for.
struct Slot {
  /// `first_input` is the position of the argument's first tensor among the call's, and `common`
  /// the dtype that those promote to.
  Slot(const Value& argument, size_t first_input, DType common);

  Value value;
  size_t first_input;
  size_t input_count = 0;
  Scalar scalar;
  /// A number as a 0-d tensor: exact, and in the dtype that it has beside the call's tensors.
  Tensor number;
  Tensor promoted;
  std::vector<int64_t> integers;
  std::vector<double> reals;

  OptionalTensors optional_tensors(TensorList inputs) const;
};

/// One slot for each argument of a bound call.
std::vector<Slot> slots_of(const Call& call);

/// A kernel's parameter of type T, which is one of those below or a `std::optional` of one.
template <class T>
decltype(auto) unpack(const Slot& slot, TensorList inputs) {
  using std::is_same_v;
  if constexpr (is_same_v<T, const Tensor&>) {
    return slot.input_count == 0 ? slot.promoted : inputs[slot.first_input];
  } else if constexpr (is_same_v<T, const Tensor*>) {  // `Tensor?`: null if absent.
    return slot.value.is<None>() ? nullptr : &unpack<const Tensor&>(slot, inputs);
  } else if constexpr (is_same_v<T, Operand>) {
    return slot.input_count == 0 ? T{slot.number, true} : T{inputs[slot.first_input], false};
  } else if constexpr (is_same_v<T, TensorList>) {
    return inputs.subspan(slot.first_input, slot.input_count);
  } else if constexpr (is_same_v<T, const OptionalTensors&>) {
    return slot.optional_tensors(inputs);
  } else if constexpr (is_same_v<T, Scalar>) {
    return slot.scalar;
  } else if constexpr (is_same_v<T, bool> || is_same_v<T, int64_t> || is_same_v<T, double>) {
    return slot.scalar.as<T>();
  } else if constexpr (is_same_v<T, Ints>) {  // `int[]` and `bool[]`.
    return T(slot.integers);
  } else if constexpr (is_same_v<T, Floats>) {
    return T(slot.reals);
  } else if constexpr (is_same_v<T, DType>) {
    return slot.value.as<DType>();
  } else if constexpr (is_same_v<T, std::string_view>) {
    return T(slot.value.as<std::string>());
  } else if constexpr (is_same_v<T, Ignored>) {
    return T();
  } else {
    return slot.value.is<None>() ? T(std::nullopt) : unpack<typename T::value_type>(slot, inputs);
  }
}

/// Calls `function` with its parameters unpacked from the leading slots.
template <class Result, class... Params>
Result call_unpacked(Result (*function)(Params...), std::span<const Slot> slots,
                     TensorList inputs) {
  return [&]<size_t... I>(std::index_sequence<I...>) {
    return function(unpack<Params>(slots[I], inputs)...);
  }(std::index_sequence_for<Params...>());
}

}  // namespace shardcheck::kernels
