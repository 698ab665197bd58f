#include <functional>

#include "kernels/aten/calls.h"
#include "kernels/aten/reduce.h"
#include "kernels/families.h"
#include "kernels/support/checks.h"
#include "kernels/support/elements.h"

namespace shardcheck::kernels {
namespace {

using OptionalDType = std::optional<DType>;

struct Sum : std::plus<> {
  static constexpr int kIdentity = 0;
};

struct Product : std::multiplies<> {
  static constexpr int kIdentity = 1;
};

/// As in ATen, the input is first cast to the result's dtype.
template <class Step>
Expected<Tensor> total(const Tensor& self, OptionalDims dim, bool keepdim, OptionalDType wanted) {
  const auto dims = reduced_dims(dim, self.ndim());
  if (!dims) return reject(dims.error());
  const DType dtype = wanted.value_or(at_least_int64(self.dtype()));
  const Reduction reduction(self.shape(), *dims, keepdim);
  const Elements in(self, dtype);
  return with_storage(dtype, [&]<class T>(T) {
    return narrowed(reduction.fold<T>(dtype, in.data<T>(), Step::kIdentity, Step()));
  });
}

template <class Step>
Expected<Tensor> grand_total(const Tensor& self, OptionalDType dtype) {
  return total<Step>(self, {}, false, dtype);
}

Expected<Tensor> nansum(const Tensor& self, OptionalDims dim, bool keepdim, OptionalDType dtype) {
  if (is_finite(self)) return total<Sum>(self, dim, keepdim, dtype);
  Tensor numbers = self.clone();
  for (double& x : numbers.data<double>()) x = std::isnan(x) ? 0 : x;
  return total<Sum>(numbers, dim, keepdim, dtype);
}

/// The partial totals along `dim`.
template <class Step>
Expected<Tensor> scan(const Tensor& self, int64_t dim, OptionalDType wanted) {
  const auto axis = wrap_dim(dim, self.ndim());
  if (!axis) return bad_dim(dim, self.ndim());
  const DType dtype = wanted.value_or(at_least_int64(self.dtype()));
  if (dtype == DType::Bool && self.ndim() > 0 && self.numel() > 0) return unsupported(dtype);
  const Lines lines(self.shape(), *axis);
  const Elements in(self, dtype);
  Tensor result(dtype, self.shape());
  with_storage(dtype, [&]<class T>(T) {
    T* out = result.data<T>().data();
    lines.for_each(0, [&](int64_t at, int64_t /*unused*/) {
      T running = Step::kIdentity;
      for (int64_t i = 0; i < lines.size; ++i, at += lines.inner) {
        out[at] = running = Step()(running, in.data<T>()[at]);
      }
    });
  });
  return narrowed(std::move(result));
}

Value::List grand_total_call(Draw& draw) { return {any_tensor(draw), dtype_argument(draw)}; }

Value::List total_call(Draw& draw) {
  const TensorSpec self = any_tensor(draw);
  return {self, dims_or_none(draw, self), draw.flag(), dtype_argument(draw)};
}

Value::List prod_call(Draw& draw) {
  const TensorSpec self = any_tensor(draw);
  return {self, draw.dim(self.shape.size()), draw.flag(), dtype_argument(draw)};
}

Value::List scan_call(Draw& draw) {
  Value::List call = dim_call(draw);
  call.push_back(dtype_argument(draw, kNumberTypes));
  return call;
}

}  // namespace

Table sums_family() {
  return {
      {"aten::cumprod(Tensor self, int dim, *, ScalarType? dtype=None) -> Tensor", scan<Product>,
       scan_call},
      {"aten::cumsum(Tensor self, int dim, *, ScalarType? dtype=None) -> Tensor", scan<Sum>,
       scan_call},
      {"aten::nansum(Tensor self, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) "
       "-> Tensor",
       nansum, total_call},
      {"aten::prod(Tensor self, *, ScalarType? dtype=None) -> Tensor", grand_total<Product>,
       grand_total_call},
      {"aten::prod.dim_int(Tensor self, int dim, bool keepdim=False, *, ScalarType? dtype=None) -> "
       "Tensor",
       total<Product>, prod_call},
      {"aten::sum(Tensor self, *, ScalarType? dtype=None) -> Tensor", grand_total<Sum>,
       grand_total_call},
      {"aten::sum.dim_IntList(Tensor self, int[1]? dim, bool keepdim=False, *, ScalarType? "
       "dtype=None) -> Tensor",
       total<Sum>, total_call},
  };
}

}  // namespace shardcheck::kernels
