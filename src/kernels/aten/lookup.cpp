#include <algorithm>

#include "kernels/aten/calls.h"
#include "kernels/families.h"
#include "kernels/support/checks.h"

namespace shardcheck::kernels {
namespace {

/// The dimension that a list of positions runs along.
Expected<int> listed_dim(const Tensor& self, int64_t dim, const Tensor& index) {
  const auto axis = wrap_dim(dim, self.ndim());
  if (!axis) return bad_dim(dim, self.ndim());
  if (index.ndim() > 1) return reject("index must have at most 1 dimension");
  if (self.ndim() == 0 && index.numel() != 1) return reject("a 0-d tensor takes one index");
  if (!is_index_type(index.dtype())) return wrong_dtype(DType::Int64, index.dtype());
  return *axis;
}

/// Calls `visit(in_self, in_picked)` for each element of the slices that `index` lists.
template <class Visit>
void for_each_listed(const Tensor& self, int dim, const Tensor& index, Visit visit) {
  const Lines lines(self.shape(), dim);
  int64_t picked = 0;
  for (int64_t block = 0; block < lines.outer; ++block) {
    for (const int64_t position : index.data<int64_t>()) {
      const int64_t start = (block * lines.size + position) * lines.inner;
      for (int64_t i = 0; i < lines.inner; ++i) visit(start + i, picked++);
    }
  }
}

Expected<Tensor> index_select(const Tensor& self, int64_t dim, const Tensor& index) {
  const auto axis = listed_dim(self, dim, index);
  if (!axis) return reject(axis.error());
  const Status valid = check_positions(index, size_along(self.shape(), *axis));
  if (!valid) return reject(valid.error());
  Tensor result(self.dtype(), resized(self.shape(), *axis, index.numel()));
  const Cell* in = self.data<Cell>().data();
  Cell* out = result.data<Cell>().data();
  for_each_listed(self, *axis, index, [=](int64_t from, int64_t to) { out[to] = in[from]; });
  return result;
}

Expected<Tensor> index_add(const Tensor& self, int64_t dim, const Tensor& index,
                           const Tensor& source, Scalar alpha) {
  const auto axis = listed_dim(self, dim, index);
  if (!axis) return reject(axis.error());
  if (source.dtype() != self.dtype()) return wrong_dtype(self.dtype(), source.dtype());
  const Shape shape = resized(self.shape(), *axis, index.numel());
  if (source.shape() != shape) return mismatch(source.shape(), shape);
  if (self.ndim() > 1 && self.numel() == 0) return self;
  const Status valid = check_positions(index, size_along(self.shape(), *axis));
  if (!valid) return reject(valid.error());
  const auto factor = checked_cell(alpha, self.dtype());
  if (!factor) return reject(factor.error());
  Tensor result = self.clone();
  with_storage(self.dtype(), [&]<class T>(T) {
    const T* in = source.data<T>().data();
    T* out = result.data<T>().data();
    for_each_listed(self, *axis, index,
                    [&](int64_t to, int64_t from) { out[to] += value_of<T>(*factor) * in[from]; });
  });
  return narrowed(std::move(result));
}

Expected<Tensor> masked_scatter(const Tensor& self, const Tensor& mask, const Tensor& source) {
  if (mask.dtype() != DType::Bool) return wrong_dtype(DType::Bool, mask.dtype());
  if (source.dtype() != self.dtype()) return wrong_dtype(self.dtype(), source.dtype());
  Shape shape = self.shape();
  if (!broadcast_with(shape, mask.shape())) return mismatch(self.shape(), mask.shape());
  Tensor result = expanded(self, shape).clone();
  const Tensor chosen = expanded(mask, shape);
  int64_t used = 0;
  for (int64_t i = 0; i < result.numel(); ++i) {
    if (chosen.data<int64_t>()[i] == 0) continue;
    if (used == source.numel()) return reject("source has fewer elements than the mask selects");
    result.data<Cell>()[i] = source.data<Cell>()[used++];
  }
  return result;
}

Value::List index_select_call(Draw& draw) {
  const TensorSpec self = filled_tensor(draw);
  const int64_t dim = draw.dim(self.shape.size());
  const Shape shape = draw.one_in(12) ? Shape() : Shape{self.shape.empty() ? 1 : draw.size()};
  const DType dtype = draw.one_in(5) ? DType::Int32 : DType::Int64;
  return {self, dim, index_tensor(shape, size_at(self.shape, dim), dtype)};
}

Value::List index_add_call(Draw& draw) {
  Value::List call = index_select_call(draw);
  TensorSpec source = call[0].as<TensorSpec>();
  const int64_t count = numel(call[2].as<TensorSpec>().shape);
  source.shape = with_size_at(source.shape, call[1].as<int64_t>(), count);
  call.emplace_back(source);
  if (draw.flag()) call.push_back(draw.scalar(source.dtype));
  return call;
}

Value::List masked_scatter_call(Draw& draw) {
  const TensorSpec self = any_tensor(draw);
  const Shape source = draw.flag() ? self.shape : Shape{numel(self.shape) + draw.between(0, 3)};
  return {self, tensor(draw.broadcastable(self.shape), DType::Bool), tensor(source, self.dtype)};
}

}  // namespace

Table lookup_family() {
  return {
      {"aten::index_add(Tensor self, int dim, Tensor index, Tensor source, *, Scalar alpha=1) -> "
       "Tensor",
       index_add, index_add_call},
      {"aten::index_select(Tensor self, int dim, Tensor index) -> Tensor", index_select,
       index_select_call},
      {"aten::masked_scatter(Tensor self, Tensor mask, Tensor source) -> Tensor", masked_scatter,
       masked_scatter_call},
  };
}

}  // namespace shardcheck::kernels
