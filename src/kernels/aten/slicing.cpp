#include <algorithm>

#include "kernels/aten/calls.h"
#include "kernels/aten/view.h"
#include "kernels/families.h"
#include "kernels/support/broadcast.h"
#include "kernels/support/dims.h"

namespace shardcheck::kernels {
namespace {

using Position = std::optional<int64_t>;

Expected<View> slice_view(const Shape& shape, int64_t dim, Position start, Position end,
                          int64_t step) {
  const auto axis = existing_dim(dim, shape.size());
  if (!axis) return bad_dim(dim, shape.size());
  if (step <= 0) return reject("step must be positive");
  const int64_t size = shape[*axis];
  const auto within = [size](int64_t at) {
    return std::clamp<int64_t>(at < 0 ? at + size : at, 0, size);
  };
  const int64_t first = within(start.value_or(0));
  const int64_t span = within(end.value_or(size)) - first;
  return View(shape).narrow(*axis, first, span > 0 ? (span - 1) / step + 1 : 0, step);
}

Expected<View> select_view(const Shape& shape, int64_t dim, int64_t index) {
  const auto axis = existing_dim(dim, shape.size());
  if (!axis) return bad_dim(dim, shape.size());
  const int64_t size = shape[*axis];
  if (index < -size || index >= size) return bad_index(index, size);
  return View(shape).select(*axis, index < 0 ? index + size : index);
}

Expected<Tensor> read(const Tensor& self, const Expected<View>& view) {
  if (!view) return reject(view.error());
  return read_view(self, *view);
}

/// `self` with `source` in the place of `view`.
Expected<Tensor> replace(const Tensor& self, const Expected<View>& view, const Tensor& source) {
  if (!view) return reject(view.error());
  if (source.shape() != view->shape) return mismatch(source.shape(), view->shape);
  Tensor result = self.clone();
  copy_view(source.to(self.dtype()), View(source.shape()), result, *view);
  return result;
}

Expected<Tensor> slice_along(const Tensor& self, int64_t dim, Position start, Position end,
                             int64_t step) {
  return read(self, slice_view(self.shape(), dim, start, end, step));
}

Expected<Tensor> slice_scatter(const Tensor& self, const Tensor& source, int64_t dim,
                               Position start, Position end, int64_t step) {
  return replace(self, slice_view(self.shape(), dim, start, end, step), source);
}

Expected<Tensor> select(const Tensor& self, int64_t dim, int64_t index) {
  return read(self, select_view(self.shape(), dim, index));
}

Expected<Tensor> select_scatter(const Tensor& self, const Tensor& source, int64_t dim,
                                int64_t index) {
  return replace(self, select_view(self.shape(), dim, index), source);
}

Expected<Tensor> narrow_along(const Tensor& self, int64_t dim, int64_t start, int64_t length) {
  const auto axis = existing_dim(dim, self.ndim());
  if (!axis) return bad_dim(dim, self.ndim());
  const int64_t size = self.size(*axis);
  if (start < 0) start += size;
  if (start < 0 || length < 0 || start > size - length) return reject("the range is out of bounds");
  return slice(self, *axis, start, length);
}

Expected<Tensors> split_with_sizes(const Tensor& self, Ints sizes, int64_t dim) {
  const auto axis = existing_dim(dim, self.ndim());
  if (!axis) return bad_dim(dim, self.ndim());
  Tensors pieces;
  pieces.reserve(sizes.size());
  int64_t start = 0;
  for (const int64_t size : sizes) {
    if (size < 0 || size > self.size(*axis) - start) return reject("a size is out of range");
    pieces.push_back(slice(self, *axis, start, size));
    start += size;
  }
  if (start != self.size(*axis)) return reject("the sizes do not cover the dimension");
  return pieces;
}

Expected<Tensors> split(const Tensor& self, int64_t length, int64_t dim) {
  const auto axis = existing_dim(dim, self.ndim());
  if (!axis) return bad_dim(dim, self.ndim());
  const int64_t size = self.size(*axis);
  if (length < 0 || (length == 0 && size > 0)) return reject("split_size must be positive");
  Tensors pieces;
  int64_t start = 0;
  do {
    pieces.push_back(slice(self, *axis, start, std::min(length, size - start)));
    start += length;
  } while (start < size);
  return pieces;
}

Expected<Tensors> unbind(const Tensor& self, int64_t dim) {
  const auto axis = existing_dim(dim, self.ndim());
  if (!axis) return bad_dim(dim, self.ndim());
  Tensors pieces;
  pieces.reserve(self.size(*axis));
  for (int64_t index = 0; index < self.size(*axis); ++index) {
    pieces.push_back(read_view(self, View(self.shape()).select(*axis, index)));
  }
  return pieces;
}

/// The arguments of `slice` or `select`, and the shape of what they pick.
struct Cut {
  Value::List call;
  Shape shape;
};

Cut draw_slice(Draw& draw) {
  const TensorSpec self = any_tensor(draw, kRealTypes, 1);
  const int64_t dim = draw.dim(self.shape.size());
  const int64_t size = size_at(self.shape, dim);
  const auto position = [&](int64_t low, int64_t high) -> Position {
    if (draw.one_in(4)) return std::nullopt;
    const int64_t at = draw.one_in(8) ? draw.between(-1, size + 1) : draw.between(low, high);
    return at < size && draw.one_in(3) ? at - size : at;
  };
  const Position start = position(0, size / 2);
  const Position end = draw.one_in(8) ? INT64_MAX : position(size / 2 + 1, size + 1);
  const int64_t step = draw.pick({1, 1, 1, 2, 3});
  const auto value = [](Position at) { return at ? Value(*at) : Value(); };
  return {{self, dim, value(start), value(end), step},
          slice_view(self.shape, dim, start, end, step)->shape};
}

Cut draw_select(Draw& draw) {
  const TensorSpec self = filled_tensor(draw, kRealTypes, 1);
  const int64_t dim = draw.dim(self.shape.size());
  const int64_t size = size_at(self.shape, dim);
  const int64_t index = draw.between(-size, size - 1);
  return {{self, dim, index}, select_view(self.shape, dim, index)->shape};
}

template <Cut (*kDraw)(Draw&)>
Value::List read_call(Draw& draw) {
  return kDraw(draw).call;
}

template <Cut (*kDraw)(Draw&)>
Value::List replace_call(Draw& draw) {
  auto [call, shape] = kDraw(draw);
  const DType dtype = draw.dtype_beside(call[0].as<TensorSpec>().dtype);
  call.insert(call.begin() + 1, tensor(shape, dtype));
  return call;
}

Value::List narrow_call(Draw& draw) {
  const TensorSpec self = filled_tensor(draw, kRealTypes, 1);
  const int64_t dim = draw.dim(self.shape.size());
  const int64_t size = size_at(self.shape, dim);
  const int64_t start = draw.below(size);
  return {self, dim, draw.one_in(3) ? start - size : start, draw.between(1, size - start)};
}

Value::List split_with_sizes_call(Draw& draw) {
  const TensorSpec self = any_tensor(draw, kRealTypes, 1);
  const int64_t dim = draw.dim(self.shape.size());
  std::vector<int64_t> sizes = {size_at(self.shape, dim)};
  for (int64_t cuts = draw.between(0, 2); cuts > 0; --cuts) {
    sizes.push_back(draw.between(0, sizes[0]));
    sizes[0] -= sizes.back();
  }
  return {self, sizes, dim};
}

Value::List split_call(Draw& draw) {
  const TensorSpec self = any_tensor(draw, kRealTypes, 1);
  return {self, draw.between(1, 5), draw.dim(self.shape.size())};
}

}  // namespace

Table slicing_family() {
  return {
      {"aten::narrow(Tensor(a) self, int dim, SymInt start, SymInt length) -> Tensor(a)",
       narrow_along, narrow_call},
      {"aten::select.int(Tensor(a) self, int dim, SymInt index) -> Tensor(a)", select,
       read_call<draw_select>},
      {"aten::select_scatter(Tensor self, Tensor src, int dim, SymInt index) -> Tensor",
       select_scatter, replace_call<draw_select>},
      {"aten::slice.Tensor(Tensor(a) self, int dim=0, SymInt? start=None, SymInt? end=None, SymInt "
       "step=1) -> Tensor(a)",
       slice_along, read_call<draw_slice>},
      {"aten::slice_scatter(Tensor self, Tensor src, int dim=0, SymInt? start=None, SymInt? "
       "end=None, SymInt step=1) -> Tensor",
       slice_scatter, replace_call<draw_slice>},
      {"aten::split.Tensor(Tensor(a -> *) self, SymInt split_size, int dim=0) -> Tensor(a)[]",
       split, split_call},
      {"aten::split_with_sizes(Tensor(a -> *) self, SymInt[] split_sizes, int dim=0) -> "
       "Tensor(a)[]",
       split_with_sizes, split_with_sizes_call},
      {"aten::unbind.int(Tensor(a -> *) self, int dim=0) -> Tensor(a)[]", unbind, dim_call<1>},
      {"aten::unbind_copy.int(Tensor self, int dim=0) -> Tensor[]", unbind, dim_call<1>},
  };
}

}  // namespace shardcheck::kernels
