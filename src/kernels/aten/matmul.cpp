#include "kernels/aten/calls.h"
#include "kernels/aten/families.h"
#include "kernels/support/broadcast.h"
#include "kernels/support/elements.h"
#include "kernels/support/promotion.h"
#include "kernels/support/walk.h"

namespace shardcheck::kernels {
namespace {

/// How many dimensions each factor has: 1 for a vector, 2 for a matrix, 3 for a batch of them.
struct Form {
  int left;
  int right;
};

constexpr Form kDot = {1, 1};
constexpr Form kMv = {2, 1};
constexpr Form kMm = {2, 2};
constexpr Form kBmm = {3, 3};

/// Adds the product of an [n, k] and a [k, m] matrix to `out`.
template <class T>
void accumulate(const T* a, const T* b, T* __restrict out, int64_t n, int64_t k, int64_t m) {
  for (int64_t row = 0; row < n; ++row, out += m) {
    for (int64_t i = 0; i < k; ++i) {
      const T factor = *a++;
      for (int64_t column = 0; column < m; ++column) out[column] += factor * b[i * m + column];
    }
  }
}

/// The product, not yet narrowed.
Expected<Tensor> multiply(Form form, const Tensor& a, const Tensor& b) {
  if (a.ndim() != form.left || b.ndim() != form.right) {
    return reject("a factor has the wrong number of dimensions");
  }
  const bool batched = form.left == 3;
  const int64_t k = a.shape().back();
  if (k != b.size(batched ? 1 : 0) || (batched && a.size(0) != b.size(0))) {
    return mismatch(a.shape(), b.shape());
  }
  if (a.dtype() != b.dtype()) return wrong_dtype(a.dtype(), b.dtype());
  if (a.dtype() == DType::Bool) return unsupported(DType::Bool);

  const int64_t n = form.left == 1 ? 1 : a.size(form.left - 2);
  const int64_t m = form.right == 1 ? 1 : b.shape().back();
  Shape shape = a.shape();
  shape.pop_back();
  if (form.right > 1) shape.push_back(m);
  Tensor result = Tensor::zeros(a.dtype(), shape);
  with_storage(a.dtype(), [&]<class T>(T) {
    for (int64_t i = 0; i < (batched ? a.size(0) : 1); ++i) {
      accumulate(a.data<T>().data() + i * n * k, b.data<T>().data() + i * k * m,
                 result.data<T>().data() + i * n * m, n, k, m);
    }
  });
  return result;
}

template <Form kForm>
Expected<Tensor> product(const Tensor& a, const Tensor& b) {
  auto result = multiply(kForm, a, b);
  if (result) result->narrow();
  return result;
}

/// `beta * self + alpha * product`. As in BLAS, a term whose factor is 0 passes on no NaN.
Expected<Tensor> add_scaled(Expected<Tensor> product, const Tensor& self, Scalar beta,
                            Scalar alpha) {
  if (!product) return product;
  const DType dtype = product->dtype();
  if (self.dtype() != dtype) return wrong_dtype(dtype, self.dtype());
  if (!broadcasts_to(self.shape(), product->shape())) {
    return mismatch(self.shape(), product->shape());
  }
  for (const Scalar& factor : {beta, alpha}) {
    if (const auto fits = checked_cell(factor, math_type(dtype)); !fits) return fits.rejection();
  }
  with_storage(dtype, [&]<class T>(T) {
    const T* in = self.data<T>().data();
    T* out = product->data<T>().data();
    const auto scaled = [](T factor, T x) { return factor == 0 ? 0 : factor * x; };
    broadcast_walk(product->shape(), self.shape()).for_each([&](auto at) {
      out[at[0]] = scaled(beta.as<T>(), in[at[1]]) + scaled(alpha.as<T>(), out[at[0]]);
    });
  });
  product->narrow();
  return product;
}

template <Form kForm>
Expected<Tensor> add_product(const Tensor& self, const Tensor& a, const Tensor& b, Scalar beta,
                             Scalar alpha) {
  // A product of nothing is left out, so an infinite alpha makes no NaN of it.
  return add_scaled(multiply(kForm, a, b), self, beta, a.numel() == 0 ? Scalar() : alpha);
}

template <Form kForm>
Value::List product_call(Draw& draw) {
  const TensorSpec a = any_tensor(draw, kNumberTypes, kForm.left, kForm.left);
  Shape right = {a.shape.back()};
  if (kForm.right > 1) right.push_back(draw.size());
  if (kForm.right > 2) right.insert(0, a.shape[0]);
  return {a, tensor(right, a.dtype)};
}

template <Form kForm>
Value::List add_product_call(Draw& draw) {
  const Value::List factors = product_call<kForm>(draw);
  const auto& b = factors[1].as<TensorSpec>();
  Shape shape = factors[0].as<TensorSpec>().shape;
  shape.pop_back();
  if (kForm.right > 1) shape.push_back(b.shape.back());
  const auto scale = [&] {
    if (draw.flag()) return Value(1);
    return is_float(b.dtype) ? Value(draw.real()) : draw.scalar(b.dtype);
  };
  return {tensor(draw.broadcastable(shape), b.dtype), factors[0], b, scale(), scale()};
}

}  // namespace

Table matmul_family() {
  return {
      {"aten::addmm(Tensor self, Tensor mat1, Tensor mat2, *, Scalar beta=1, Scalar alpha=1) -> "
       "Tensor",
       add_product<kMm>, add_product_call<kMm>},
      {"aten::addmv(Tensor self, Tensor mat, Tensor vec, *, Scalar beta=1, Scalar alpha=1) -> "
       "Tensor",
       add_product<kMv>, add_product_call<kMv>},
      {"aten::baddbmm(Tensor self, Tensor batch1, Tensor batch2, *, Scalar beta=1, Scalar alpha=1) "
       "-> Tensor",
       add_product<kBmm>, add_product_call<kBmm>},
      {"aten::bmm(Tensor self, Tensor mat2) -> Tensor", product<kBmm>, product_call<kBmm>},
      {"aten::dot(Tensor self, Tensor tensor) -> Tensor", product<kDot>, product_call<kDot>},
      {"aten::mm(Tensor self, Tensor mat2) -> Tensor", product<kMm>, product_call<kMm>},
      {"aten::mv(Tensor self, Tensor vec) -> Tensor", product<kMv>, product_call<kMv>},
  };
}

}  // namespace shardcheck::kernels
