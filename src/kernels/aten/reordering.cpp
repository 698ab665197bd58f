#include <algorithm>

#include "kernels/aten/calls.h"
#include "kernels/aten/view.h"
#include "kernels/families.h"
#include "kernels/support/dims.h"
#include "kernels/support/walk.h"

namespace shardcheck::kernels {
namespace {

Expected<Tensor> permute(const Tensor& self, Ints dims) {
  if (std::ssize(dims) != self.ndim()) return reject("dims must name every dimension");
  if (const auto valid = dim_set(dims, self.ndim()); !valid) return reject(valid.error());
  const View dense(self.shape());
  View view = dense;
  for (int to = 0; to < self.ndim(); ++to) {
    const int64_t from = dims[to] < 0 ? dims[to] + self.ndim() : dims[to];
    view.shape[to] = dense.shape[from];
    view.strides[to] = dense.strides[from];
  }
  return read_view(self, view);
}

Expected<Tensor> transpose(const Tensor& self, int64_t dim0, int64_t dim1) {
  const auto a = wrap_dim(dim0, self.ndim());
  const auto b = wrap_dim(dim1, self.ndim());
  if (!a || !b) return bad_dim(a ? dim1 : dim0, self.ndim());
  if (*a == *b) return self;
  return read_view(self, View(self.shape()).transpose(*a, *b));
}

Expected<Tensor> transpose_matrix(const Tensor& self) {
  if (self.ndim() > 2) return reject("t takes at most 2 dimensions");
  return transpose(self, 0, -1);
}

Expected<Tensor> flip(const Tensor& self, Ints dims) {
  const auto flipped = dim_set(dims, self.ndim());
  if (!flipped) return reject(flipped.error());
  View view(self.shape());
  for (int dim = 0; dim < self.ndim(); ++dim) {
    if ((*flipped)[dim]) view.narrow(dim, self.size(dim) - 1, self.size(dim), -1);
  }
  return read_view(self, view);
}

Tensor rolled(const Tensor& self, int dim, int64_t shift) {
  const int64_t size = self.size(dim);
  const int64_t tail = (shift % size + size) % size;
  const auto part = [&](int64_t start, int64_t length) {
    return View(self.shape()).narrow(dim, start, length);
  };
  Tensor result(self.dtype(), self.shape());
  copy_view(self, part(size - tail, tail), result, part(0, tail));
  copy_view(self, part(0, size - tail), result, part(tail, size - tail));
  return result;
}

Expected<Tensor> roll(const Tensor& self, Ints shifts, Ints dims) {
  if (shifts.size() != std::max<size_t>(dims.size(), 1)) return reject("each dim needs one shift");
  if (self.numel() == 0) return self;
  if (dims.empty())
    return rolled(self.reshaped({self.numel()}), 0, shifts[0]).reshaped(self.shape());
  Tensor result = self;
  for (size_t i = 0; i < dims.size(); ++i) {
    const auto axis = existing_dim(dims[i], self.ndim());
    if (!axis) return bad_dim(dims[i], self.ndim());
    result = rolled(result, *axis, shifts[i]);
  }
  return result;
}

Expected<Tensor> repeat(const Tensor& self, Ints repeats) {
  if (std::ssize(repeats) < self.ndim()) return reject("repeats must cover every dimension");
  auto shape = checked_shape(repeats);
  if (!shape) return reject(shape.error());
  Walk<1> walk;
  int64_t stride = 1;
  for (int dim = shape->size() - 1, own = self.ndim() - 1; dim >= 0; --dim, --own) {
    const int64_t size = own >= 0 ? self.size(own) : 1;
    walk.wrap(size, {stride});
    walk.wrap(repeats[dim], {0});
    (*shape)[dim] *= size;
    stride *= size;
  }
  Tensor result(self.dtype(), *shape);
  const Cell* in = self.data<Cell>().data();
  Cell* out = result.data<Cell>().data();
  walk.for_each([&](auto at) { *out++ = in[at[0]]; });
  return result;
}

Expected<Tensor> diagonal(const Tensor& self, int64_t offset, int64_t dim1, int64_t dim2) {
  const auto row = wrap_dim(dim1, self.ndim());
  const auto column = wrap_dim(dim2, self.ndim());
  if (!row || !column) return bad_dim(row ? dim2 : dim1, self.ndim());
  if (*row == *column) return reject("dim1 and dim2 must differ");
  const int64_t first_row = std::max<int64_t>(-std::max(offset, -kMaxElements), 0);
  const int64_t first_column = std::clamp<int64_t>(offset, 0, kMaxElements);
  const int64_t length = std::min(self.size(*row) - first_row, self.size(*column) - first_column);
  View view(self.shape());
  const int64_t step = view.strides[*row] + view.strides[*column];
  view.select(*row, first_row).select(*column - (*column > *row ? 1 : 0), first_column);
  view.shape.push_back(std::max<int64_t>(length, 0));
  view.strides.push_back(step);
  return read_view(self, view);
}

template <bool kUpper>
Expected<Tensor> triangle(const Tensor& self, int64_t diagonal) {
  if (self.ndim() < 2) return reject("a triangle needs at least 2 dimensions");
  const int64_t rows = self.size(self.ndim() - 2);
  const int64_t columns = self.size(self.ndim() - 1);
  Tensor result = self.clone();
  Cell* out = result.data<Cell>().data();
  for (int64_t line = 0; line * columns < self.numel(); ++line) {
    const int64_t row = line % rows;
    for (int64_t column = 0; column < columns; ++column, ++out) {
      if (kUpper ? column - row < diagonal : column - row > diagonal) *out = Cell{};
    }
  }
  return result;
}

Value::List permute_call(Draw& draw) {
  const TensorSpec self = any_tensor(draw);
  std::vector<int64_t> dims = draw.permutation(self.shape.size());
  for (int64_t& dim : dims) dim -= draw.one_in(4) ? self.shape.size() : 0;
  return {self, dims};
}

Value::List transpose_call(Draw& draw) {
  const TensorSpec self = any_tensor(draw);
  return {self, draw.dim(self.shape.size()), draw.dim(self.shape.size())};
}

Value::List matrix_call(Draw& draw) { return {any_tensor(draw, kRealTypes, 0, 2)}; }

Value::List roll_call(Draw& draw) {
  const TensorSpec self = any_tensor(draw);
  std::vector<int64_t> dims = draw.dims(self.shape.size());
  if (self.shape.empty()) dims.clear();
  std::vector<int64_t> shifts(std::max<size_t>(dims.size(), 1));
  for (int64_t& shift : shifts) shift = draw.between(-4, 6);
  return {self, shifts, dims};
}

Value::List repeat_call(Draw& draw) {
  const TensorSpec self = any_tensor(draw, kRealTypes, 0, 3);
  std::vector<int64_t> repeats(self.shape.size() + (draw.one_in(3) ? 1 : 0));
  for (int64_t& count : repeats) count = draw.one_in(30) ? 0 : draw.pick({1, 1, 2, 3});
  return {self, repeats};
}

Value::List diagonal_call(Draw& draw) {
  const TensorSpec self = any_tensor(draw, kRealTypes, 2);
  const int ndim = self.shape.size();
  const std::vector<int64_t> dims = draw.permutation(ndim);
  return {self, draw.between(-2, 2), dims[0], dims[1] - (draw.flag() ? ndim : 0)};
}

Value::List triangle_call(Draw& draw) {
  return {any_tensor(draw, kRealTypes, 2), draw.between(-3, 3)};
}

}  // namespace

Table reordering_family() {
  return {
      {"aten::diagonal(Tensor(a) self, int offset=0, int dim1=0, int dim2=1) -> Tensor(a)",
       diagonal, diagonal_call},
      {"aten::flip(Tensor self, int[] dims) -> Tensor", flip, dims_call},
      {"aten::permute(Tensor(a) self, int[] dims) -> Tensor(a)", permute, permute_call},
      {"aten::repeat(Tensor self, SymInt[] repeats) -> Tensor", repeat, repeat_call},
      {"aten::roll(Tensor self, SymInt[1] shifts, int[1] dims=[]) -> Tensor", roll, roll_call},
      {"aten::t(Tensor(a) self) -> Tensor(a)", transpose_matrix, matrix_call},
      {"aten::transpose.int(Tensor(a) self, int dim0, int dim1) -> Tensor(a)", transpose,
       transpose_call},
      {"aten::tril(Tensor self, SymInt diagonal=0) -> Tensor", triangle<false>, triangle_call},
      {"aten::triu(Tensor self, SymInt diagonal=0) -> Tensor", triangle<true>, triangle_call},
  };
}

}  // namespace shardcheck::kernels
