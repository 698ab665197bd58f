#include "kernels/aten/matmul.h"

#include "kernels/aten/calls.h"
#include "kernels/aten/view.h"
#include "kernels/families.h"
#include "kernels/support/checks.h"
#include "kernels/support/elements.h"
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

Shape batch_of(Shape shape) {
  for (int dropped = 0; dropped < 2 && !shape.empty(); ++dropped) shape.pop_back();
  return shape;
}

/// `multiply` for the operators that take one form and do not broadcast.
Expected<Tensor> multiply_as(Form form, const Tensor& a, const Tensor& b) {
  if (a.ndim() != form.left || b.ndim() != form.right) {
    return reject("a factor has the wrong number of dimensions");
  }
  if (form.left == 3 && a.size(0) != b.size(0)) return mismatch(a.shape(), b.shape());
  return multiply(a, b);
}

Expected<Tensor> matmul(const Tensor& a, const Tensor& b) { return multiply(a, b).map(narrowed); }

template <Form kForm>
Expected<Tensor> product(const Tensor& a, const Tensor& b) {
  return multiply_as(kForm, a, b).map(narrowed);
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
  // ATen scales a matrix in float32 at least, and a vector in its own dtype.
  const DType scaling = product->ndim() == 1 ? dtype : math_type(dtype);
  for (const Scalar& factor : {beta, alpha}) {
    if (const auto fits = checked_cell(factor, scaling); !fits) return reject(fits.error());
  }
  with_storage(dtype, [&]<class T>(T) {
    const T* in = self.data<T>().data();
    T* out = product->data<T>().data();
    const auto scaled = [](T factor, T x) { return factor == 0 ? 0 : factor * x; };
    broadcast_walk(product->shape(), self.shape()).for_each([&](auto at) {
      out[at[0]] = scaled(beta.as<T>(), in[at[1]]) + scaled(alpha.as<T>(), out[at[0]]);
    });
  });
  return narrowed(std::move(*product));
}

template <Form kForm>
Expected<Tensor> add_product(const Tensor& self, const Tensor& a, const Tensor& b, Scalar beta,
                             Scalar alpha) {
  // A product of nothing is left out, so an infinite alpha makes no NaN of it.
  return add_scaled(multiply_as(kForm, a, b), self, beta, a.numel() == 0 ? Scalar() : alpha);
}

Expected<Tensor> linear(const Tensor& input, const Tensor& weight, const Tensor* bias) {
  if (weight.ndim() > 2) return reject("weight must have 1 or 2 dimensions");
  auto result = multiply(input, weight.ndim() == 2 ? transposed(weight) : weight);
  if (bias == nullptr) return std::move(result).map(narrowed);
  constexpr Scalar kOne = {DType::Int64, 1, 1};
  return add_scaled(std::move(result), *bias, kOne, kOne);
}

Value::List matmul_call(Draw& draw) {
  const TensorSpec a = any_tensor(draw, kNumberTypes, 1, 3);
  Shape right = {a.shape.back()};
  if (!draw.one_in(5)) right.push_back(draw.size());
  if (right.size() == 2 && draw.flag()) {
    right.insert(
        0, a.shape.size() < 3 ? draw.size() : draw.pick<int64_t>({a.shape[0], a.shape[0], 1}));
  }
  return {a, tensor(right, a.dtype)};
}

Value::List linear_call(Draw& draw) {
  const TensorSpec input = any_tensor(draw, kNumberTypes, 1, 3);
  const int64_t features = draw.size();
  return {input, tensor({features, input.shape.back()}, input.dtype),
          draw.maybe(tensor({features}, input.dtype))};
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

Expected<Tensor> multiply(const Tensor& a, const Tensor& b) {
  if (a.ndim() == 0 || b.ndim() == 0) return reject("a factor must have a dimension");
  const int64_t n = a.ndim() == 1 ? 1 : a.size(a.ndim() - 2);
  const int64_t k = a.shape().back();
  const int64_t m = b.ndim() == 1 ? 1 : b.shape().back();
  const Shape left = batch_of(a.shape());
  const Shape right = batch_of(b.shape());
  Shape shape = left;
  if (k != b.size(right.size()) || !broadcast_with(shape, right)) {
    return mismatch(a.shape(), b.shape());
  }
  if (a.dtype() != b.dtype()) return wrong_dtype(a.dtype(), b.dtype());
  if (a.dtype() == DType::Bool) return unsupported(DType::Bool);

  const Walk<3> batches = broadcast_walk(shape, left, right);
  if (a.ndim() > 1) shape.push_back(n);
  if (b.ndim() > 1) shape.push_back(m);
  Tensor result = Tensor::zeros(a.dtype(), shape);
  with_storage(a.dtype(), [&]<class T>(T) {
    batches.for_each([&](auto at) {
      accumulate(a.data<T>().data() + at[1] * n * k, b.data<T>().data() + at[2] * k * m,
                 result.data<T>().data() + at[0] * n * m, n, k, m);
    });
  });
  return result;
}

Tensor transposed(const Tensor& tensor) {
  return read_view(tensor, View(tensor.shape()).transpose(tensor.ndim() - 2, tensor.ndim() - 1));
}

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
      {"aten::linear(Tensor input, Tensor weight, Tensor? bias=None) -> Tensor", linear,
       linear_call},
      {"aten::matmul(Tensor self, Tensor other) -> Tensor", matmul, matmul_call},
      {"aten::mm(Tensor self, Tensor mat2) -> Tensor", product<kMm>, product_call<kMm>},
      {"aten::mv(Tensor self, Tensor vec) -> Tensor", product<kMv>, product_call<kMv>},
  };
}

}  // namespace shardcheck::kernels
