#include "kernels/aten/calls.h"

#include "kernels/support/dims.h"

namespace shardcheck::kernels {

TensorSpec any_tensor(Draw& draw, DTypes dtypes, int min_ndim, int max_ndim) {
  return {draw.shape(min_ndim, max_ndim), draw.dtype(dtypes)};
}

TensorSpec filled_tensor(Draw& draw, DTypes dtypes, int min_ndim) {
  return {draw.shape(min_ndim, 4, 1), draw.dtype(dtypes)};
}

TensorSpec operand_beside(Draw& draw, const TensorSpec& first, DTypes dtypes) {
  return {draw.broadcastable(first.shape), draw.dtype_beside(first.dtype, dtypes)};
}

Value scalar_beside(Draw& draw, DType dtype) {
  return draw.scalar(draw.one_in(6) ? DType::Float32 : dtype);
}

Value dtype_argument(Draw& draw, DTypes dtypes) {
  return draw.one_in(4) ? Value(draw.dtype(dtypes)) : Value();
}

Value dims_or_none(Draw& draw, const TensorSpec& self) {
  return draw.one_in(10) ? Value() : draw.dims(self.shape.size());
}

int64_t size_at(const Shape& shape, int64_t dim) {
  return size_along(shape, wrap_dim(dim, shape.size()).value_or(0));
}

Shape with_size_at(const Shape& shape, int64_t dim, int64_t size) {
  return resized(shape, wrap_dim(dim, shape.size()).value_or(0), size);
}

Value::List broadcast_pair(Draw& draw, DTypes dtypes) {
  TensorSpec first = any_tensor(draw, dtypes);
  const TensorSpec second = operand_beside(draw, first, dtypes);
  if (draw.one_in(4)) first.shape = draw.broadcastable(first.shape);
  if (draw.one_in(3)) return {second, first};
  return {first, second};
}

Value::List dims_call(Draw& draw) {
  const TensorSpec self = any_tensor(draw);
  return {self, draw.dims(self.shape.size())};
}

}  // namespace shardcheck::kernels
