#pragma once

#include <utility>

#include "kernels/definition.h"
#include "kernels/support/broadcast.h"
#include "kernels/support/elements.h"
#include "kernels/support/promotion.h"
#include "kernels/support/walk.h"

namespace shardcheck::kernels {

/// An operand, and the dtype in which it is read.
struct Source {
  const Tensor& tensor;
  DType dtype;
};

/// N operands, cast and broadcast together. Only `map` is compiled anew for each operator.
template <size_t N>
class Aligned {
 public:
  explicit Aligned(const std::array<Source, N>& sources);

  /// `function` of each N elements, which it takes as T and rounds to `dtype`.
  template <class T, class F>
  Expected<Tensor> map(DType dtype, F function) const {
    if (clash_ != nullptr) return mismatch(shape_, *clash_);
    Tensor result(dtype, shape_);
    [&]<size_t... I>(std::index_sequence<I...>) {
      const std::array in = {elements_[I].template data<T>()...};
      using Result = decltype(function(in[I][0]...));
      auto* out =
          result.data<std::conditional_t<std::is_same_v<Result, bool>, int64_t, T>>().data();
      walk_.for_each([&](auto at) { out[at[0]] = function(in[I][at[I + 1]]...); });
      if constexpr (std::is_arithmetic_v<T> && !std::is_same_v<Result, bool>) result.narrow();
    }(std::make_index_sequence<N>());
    return result;
  }

 private:
  std::array<Elements, N> elements_;
  Shape shape_;
  /// The first shape that does not broadcast with those before it.
  const Shape* clash_ = nullptr;
  Walk<N + 1> walk_;
};

extern template class Aligned<1>;
extern template class Aligned<2>;
extern template class Aligned<3>;

/// The dtypes that a pointwise operator computes in.
enum class InputRange : uint8_t {
  Any,
  /// All but bool.
  Numbers,
  Floats,
  /// Bool and integers become float32.
  ToFloat,
  /// Bool and integers.
  Bits,
  /// Every operand becomes bool.
  Truth,
};

/// The loop of all pointwise operators, for operands that are read as `dtype`. A function that
/// returns `bool` gives a bool tensor.
template <InputRange kDomain, class F, class... Inputs>
Expected<Tensor> map_in(DType dtype, F function, const Inputs&... inputs) {
  if (kDomain == InputRange::ToFloat) dtype = at_least_float(dtype);
  if (kDomain == InputRange::Truth) dtype = DType::Bool;
  if ((kDomain == InputRange::Numbers && dtype == DType::Bool) ||
      (kDomain == InputRange::Floats && !is_float(dtype)) ||
      (kDomain == InputRange::Bits && is_float(dtype))) {
    return unsupported(dtype);
  }
  const Aligned<sizeof...(Inputs)> aligned({Source{inputs, dtype}...});
  const auto run = [&]<class T>(T) {
    using Result = std::invoke_result_t<F, std::conditional_t<true, T, Inputs>...>;
    return aligned.template map<T>(std::is_same_v<Result, bool> ? DType::Bool : dtype, function);
  };
  if constexpr (kDomain == InputRange::Floats || kDomain == InputRange::ToFloat) {
    return run(double{});
  } else if constexpr (kDomain == InputRange::Bits || kDomain == InputRange::Truth) {
    return run(int64_t{});
  } else {
    return with_storage(dtype, run);
  }
}

/// As `map_in`, for products and quotients. Beside half floats, ATen keeps a lone second operand in
/// float32, so that one may scale by what they cannot hold.
template <InputRange kDomain, class F>
Expected<Tensor> map_scaling(F function, Operand self, Operand other) {
  const DType dtype = result_type({self, other});
  if (math_type(dtype) == dtype || other.tensor.numel() != 1) {
    return map_in<kDomain>(dtype, function, self.tensor, other.tensor);
  }
  const Aligned<2> aligned({{{self.tensor, dtype}, {other.tensor, DType::Float32}}});
  return aligned.map<double>(dtype, function);
}

/// The kernel that applies `F` to each element.
template <InputRange kDomain, class F>
Function unary(F /*function*/) {
  return [](const Tensor& self) { return map_in<kDomain>(self.dtype(), F{}, self); };
}

/// The kernel that applies `F` to two promoted operands, each a tensor or a number.
template <InputRange kDomain, class F>
Function binary(F /*function*/) {
  return [](Operand a, Operand b) {
    return map_in<kDomain>(result_type({a, b}), F{}, a.tensor, b.tensor);
  };
}

/// `result` as an `out=` variant stores it in a tensor of `dtype`.
Expected<Tensor> stored_as(DType dtype, Expected<Tensor> result);

/// The in-place variant of a binary kernel, whose result must fit `self`.
template <auto kKernel, class... Rest>
Expected<Tensor> in_place(Operand self, Operand other, Rest... rest) {
  if (!broadcasts_to(other.tensor.shape(), self.tensor.shape())) {
    return mismatch(self.tensor.shape(), other.tensor.shape());
  }
  return stored_as(self.tensor.dtype(), kKernel(self, other, rest...));
}

}  // namespace shardcheck::kernels
