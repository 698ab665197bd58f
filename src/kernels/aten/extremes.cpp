#include <functional>
#include <limits>

#include "kernels/aten/calls.h"
#include "kernels/aten/reduce.h"
#include "kernels/families.h"
#include "kernels/support/elements.h"
#include "kernels/support/promotion.h"

namespace shardcheck::kernels {
namespace {

enum class End : uint8_t { Min, Max };

Rejection no_elements() { return reject("there is no extreme of no elements"); }

/// Whether `x` takes the place of `best`. The first of equals stays, and so does the first NaN.
template <End kEnd, class T>
bool beats(T x, T best) {
  return !is_nan(best) && !(kEnd == End::Max ? x <= best : x >= best);
}

template <End kEnd>
Expected<Tensor> extreme(const Tensor& self, Ints dim, bool keepdim) {
  const auto dims = reduced_dims(dim, self.ndim());
  if (!dims) return reject(dims.error());
  const Reduction reduction(self.shape(), *dims, keepdim);
  if (reduction.count() == 0) return no_elements();
  const Elements in(self, self.dtype());
  return with_storage(self.dtype(), [&]<class T>(T) {
    using Limits = std::numeric_limits<T>;
    const T top = Limits::has_infinity ? Limits::infinity() : Limits::max();
    const T bottom = Limits::has_infinity ? -top : Limits::lowest();
    return reduction.fold(self.dtype(), in.data<T>(), kEnd == End::Max ? bottom : top,
                          [](T best, T x) { return beats<kEnd>(x, best) ? x : best; });
  });
}

template <End kEnd>
Expected<Tensor> grand_extreme(const Tensor& self) {
  return extreme<kEnd>(self, {}, false);
}

/// Where the extreme lies along `dim`, or else in the flattened tensor. Fills `values` if given.
template <End kEnd>
Expected<Tensor> locate(const Tensor& self, std::optional<int64_t> dim, bool keepdim,
                        Tensor* values) {
  const auto axis = wrap_dim(dim.value_or(0), self.ndim());
  if (!axis) return bad_dim(dim.value_or(0), self.ndim());
  const Reduction reduction(self.shape(), dim ? DimSet().set(*axis) : DimSet().set(), keepdim);
  if (reduction.count() == 0) return no_elements();
  const Lines lines(dim ? self.shape() : Shape{self.numel()}, *axis);
  const Elements elements(self, self.dtype());
  Tensor indices(DType::Int64, reduction.shape());
  if (values != nullptr) *values = Tensor(self.dtype(), reduction.shape());
  with_storage(self.dtype(), [&]<class T>(T) {
    lines.for_each(1, [&](int64_t from, int64_t to) {
      const T* in = elements.data<T>() + from;
      int64_t best = 0;
      for (int64_t i = 1; i < lines.size; ++i) {
        if (beats<kEnd>(in[i * lines.inner], in[best * lines.inner])) best = i;
      }
      indices.data<int64_t>()[to] = best;
      if (values != nullptr) values->data<T>()[to] = in[best * lines.inner];
    });
  });
  return indices;
}

template <End kEnd>
Expected<Tensor> arg_extreme(const Tensor& self, std::optional<int64_t> dim, bool keepdim) {
  if (self.dtype() == DType::Bool) return unsupported(DType::Bool);
  return locate<kEnd>(self, dim, keepdim, nullptr);
}

template <End kEnd>
Expected<Pair> extreme_with_indices(const Tensor& self, int64_t dim, bool keepdim) {
  Tensor values;
  return locate<kEnd>(self, dim, keepdim, &values).map([&](Tensor indices) {
    return Pair{std::move(values), std::move(indices)};
  });
}

/// `all` is the least truth and `any` the greatest. Unlike elsewhere, an empty `dim` reduces
/// nothing.
template <End kEnd>
Expected<Tensor> truth(const Tensor& self, OptionalDims dim, bool keepdim) {
  const auto dims = dim ? dim_set(*dim, self.ndim()) : DimSet().set();
  if (!dims) return reject(dims.error());
  const DType dtype = self.dtype() == DType::UInt8 ? DType::UInt8 : DType::Bool;
  const Elements in(self, DType::Bool);
  using Step = std::conditional_t<kEnd == End::Max, std::bit_or<>, std::bit_and<>>;
  return Reduction(self.shape(), *dims, keepdim)
      .fold<int64_t>(dtype, in.data<int64_t>(), kEnd == End::Max ? 0 : 1, Step());
}

template <End kEnd>
Expected<Tensor> grand_truth(const Tensor& self) {
  return truth<kEnd>(self, {}, false);
}

Value::List arg_extreme_call(Draw& draw) {
  const TensorSpec self = any_tensor(draw, kNumberTypes);
  return {self, draw.maybe(draw.dim(self.shape.size())), draw.flag()};
}

Value::List truth_call(Draw& draw) {
  const TensorSpec self = any_tensor(draw);
  return {self, draw.maybe(draw.dims(self.shape.size())), draw.flag()};
}

}  // namespace

Table extremes_family() {
  using enum End;
  const Generator one_dim = with_flag<dim_call<>>;
  return {
      {"aten::all(Tensor self) -> Tensor", grand_truth<Min>, unary_call<>},
      {"aten::all.dim(Tensor self, int dim, bool keepdim=False) -> Tensor", truth<Min>, one_dim},
      {"aten::all.dims(Tensor self, int[]? dim=None, bool keepdim=False) -> Tensor", truth<Min>,
       truth_call},
      {"aten::amax(Tensor self, int[1] dim=[], bool keepdim=False) -> Tensor", extreme<Max>,
       with_flag<dims_call>},
      {"aten::amin(Tensor self, int[1] dim=[], bool keepdim=False) -> Tensor", extreme<Min>,
       with_flag<dims_call>},
      {"aten::any(Tensor self) -> Tensor", grand_truth<Max>, unary_call<>},
      {"aten::any.dim(Tensor self, int dim, bool keepdim=False) -> Tensor", truth<Max>, one_dim},
      {"aten::any.dims(Tensor self, int[]? dim=None, bool keepdim=False) -> Tensor", truth<Max>,
       truth_call},
      {"aten::argmax(Tensor self, int? dim=None, bool keepdim=False) -> Tensor", arg_extreme<Max>,
       arg_extreme_call},
      {"aten::argmin(Tensor self, int? dim=None, bool keepdim=False) -> Tensor", arg_extreme<Min>,
       arg_extreme_call},
      {"aten::max(Tensor self) -> Tensor", grand_extreme<Max>, unary_call<>},
      {"aten::max.dim(Tensor self, int dim, bool keepdim=False) -> (Tensor values, Tensor indices)",
       extreme_with_indices<Max>, one_dim},
      {"aten::min(Tensor self) -> Tensor", grand_extreme<Min>, unary_call<>},
      {"aten::min.dim(Tensor self, int dim, bool keepdim=False) -> (Tensor values, Tensor indices)",
       extreme_with_indices<Min>, one_dim},
  };
}

}  // namespace shardcheck::kernels
