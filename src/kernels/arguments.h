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

  /// As `double` or `int64_t`.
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
};

/// One slot for each argument of a bound call.
std::vector<Slot> slots_of(const Call& call);

/// `Unpack<T>::from(slot, inputs)` gives a kernel's parameter of type T.
template <class T>
struct Unpack;

template <>
struct Unpack<const Tensor&> {
  static const Tensor& from(const Slot& slot, TensorList inputs) {
    return slot.input_count == 0 ? slot.promoted : inputs[slot.first_input];
  }
};

/// `Tensor?`: null if absent.
template <>
struct Unpack<const Tensor*> {
  static const Tensor* from(const Slot& slot, TensorList inputs) {
    return slot.value.is<None>() ? nullptr : &Unpack<const Tensor&>::from(slot, inputs);
  }
};

template <>
struct Unpack<Operand> {
  static Operand from(const Slot& slot, TensorList inputs) {
    return slot.input_count == 0 ? Operand{slot.number, true}
                                 : Operand{inputs[slot.first_input], false};
  }
};

template <>
struct Unpack<TensorList> {
  static TensorList from(const Slot& slot, TensorList inputs) {
    return inputs.subspan(slot.first_input, slot.input_count);
  }
};

template <>
struct Unpack<const OptionalTensors&> {
  static OptionalTensors from(const Slot& slot, TensorList inputs);
};

template <>
struct Unpack<Scalar> {
  static Scalar from(const Slot& slot, TensorList /*inputs*/) { return slot.scalar; }
};

template <>
struct Unpack<int64_t> {
  static int64_t from(const Slot& slot, TensorList /*inputs*/) { return slot.scalar.integer; }
};

template <>
struct Unpack<double> {
  static double from(const Slot& slot, TensorList /*inputs*/) { return slot.scalar.real; }
};

template <>
struct Unpack<bool> {
  static bool from(const Slot& slot, TensorList /*inputs*/) { return slot.scalar.integer != 0; }
};

/// `int[]` and `bool[]`.
template <>
struct Unpack<Ints> {
  static Ints from(const Slot& slot, TensorList /*inputs*/) { return slot.integers; }
};

template <>
struct Unpack<Floats> {
  static Floats from(const Slot& slot, TensorList /*inputs*/) { return slot.reals; }
};

template <>
struct Unpack<DType> {
  static DType from(const Slot& slot, TensorList /*inputs*/) { return slot.value.as<DType>(); }
};

template <>
struct Unpack<std::string_view> {
  static std::string_view from(const Slot& slot, TensorList /*inputs*/) {
    return slot.value.as<std::string>();
  }
};

template <>
struct Unpack<Ignored> {
  static Ignored from(const Slot& /*slot*/, TensorList /*inputs*/) { return {}; }
};

template <class T>
struct Unpack<std::optional<T>> {
  static std::optional<T> from(const Slot& slot, TensorList inputs) {
    if (slot.value.is<None>()) return std::nullopt;
    return Unpack<T>::from(slot, inputs);
  }
};

/// Calls `function` with its parameters unpacked from the leading slots.
template <class Result, class... Params>
Result call_unpacked(Result (*function)(Params...), std::span<const Slot> slots,
                     TensorList inputs) {
  return [&]<size_t... I>(std::index_sequence<I...>) {
    return function(Unpack<Params>::from(slots[I], inputs)...);
  }(std::index_sequence_for<Params...>());
}

}  // namespace shardcheck::kernels
