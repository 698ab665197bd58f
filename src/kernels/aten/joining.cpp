#include <algorithm>

#include "kernels/aten/calls.h"
#include "kernels/aten/view.h"
#include "kernels/families.h"
#include "kernels/support/broadcast.h"
#include "kernels/support/dims.h"
#include "kernels/support/elements.h"
#include "kernels/support/promotion.h"

namespace shardcheck::kernels {
namespace {

/// The tensor of `shape` in which `parts` take turns, each with its block of the dimensions from
/// `dim` on.
Tensor interleave(TensorList parts, const Shape& shape, int dim) {
  DType dtype = DType::Bool;
  for (const Tensor& part : parts) dtype = promote_types(dtype, part.dtype());
  Tensor result(dtype, shape);
  if (result.numel() == 0) return result;
  const int64_t rows = numel(shape, 0, dim);
  const int64_t width = numel(shape, dim, shape.size());
  Cell* out = result.data<Cell>().data();
  for (const Tensor& part : parts) {
    const Elements in(part, dtype);
    const int64_t block = part.numel() / rows;
    for (int64_t row = 0; row < rows; ++row) {
      std::copy_n(in.data<Cell>() + row * block, block, out + row * width);
    }
    out += block;
  }
  return result;
}

Rejection no_tensors() { return reject("the list of tensors is empty"); }

Expected<Tensor> cat(TensorList tensors, int64_t dim) {
  if (tensors.empty()) return no_tensors();
  // ATen lets a tensor of shape [0] stand beside any other.
  const auto counts = [](const Tensor& part) { return part.ndim() != 1 || part.numel() > 0; };
  const auto first = std::ranges::find_if(tensors, counts);
  if (first == tensors.end()) return interleave(tensors, {0}, 0);
  const auto axis = existing_dim(dim, first->ndim());
  if (!axis) return bad_dim(dim, first->ndim());
  Shape shape = resized(first->shape(), *axis, 0);
  for (const Tensor& part : tensors) {
    if (!counts(part)) continue;
    if (part.ndim() != shape.size() || resized(part.shape(), *axis, shape[*axis]) != shape) {
      return mismatch(first->shape(), part.shape());
    }
    shape[*axis] += part.size(*axis);
  }
  return interleave(tensors, shape, *axis);
}

Expected<Tensor> stack(TensorList tensors, int64_t dim) {
  if (tensors.empty()) return no_tensors();
  Shape shape = tensors[0].shape();
  const auto axis = wrap_dim(dim, shape.size() + 1);
  if (!axis) return bad_dim(dim, shape.size() + 1);
  for (const Tensor& part : tensors) {
    if (part.shape() != shape) return mismatch(shape, part.shape());
  }
  shape.insert(*axis, std::ssize(tensors));
  return interleave(tensors, shape, *axis);
}

/// `pad` holds a pair for each of the last dimensions, the last one first. A negative pad crops.
Expected<Tensor> constant_pad(const Tensor& self, Ints pad, Scalar value) {
  if (pad.size() % 2 != 0 || std::ssize(pad) / 2 > self.ndim()) {
    return reject("pad must hold at most one pair for each dimension");
  }
  View kept(self.shape());
  Shape shape = self.shape();
  Shape start = Shape::filled(self.ndim(), 0);
  for (int i = 0, dim = self.ndim() - 1; i < std::ssize(pad); i += 2, --dim) {
    const int64_t before = std::clamp(pad[i], -2 * kMaxElements, 2 * kMaxElements);
    const int64_t after = std::clamp(pad[i + 1], -2 * kMaxElements, 2 * kMaxElements);
    const int64_t length = shape[dim] + std::min<int64_t>(before, 0) + std::min<int64_t>(after, 0);
    if (length < 0) return reject("a negative pad is larger than its dimension");
    kept.narrow(dim, std::max<int64_t>(-before, 0), length);
    start[dim] = std::max<int64_t>(before, 0);
    shape[dim] += before + after;
  }
  if (shape == kept.shape) return read_view(self, kept);
  const auto cell = checked_cell(value, self.dtype());
  if (!cell) return reject(cell.error());
  Tensor result = Tensor::filled(self.dtype(), shape, *cell);
  View place(shape);
  for (int dim = 0; dim < self.ndim(); ++dim) place.narrow(dim, start[dim], kept.shape[dim]);
  copy_view(self, kept, result, place);
  return result;
}

Value::List cat_call(Draw& draw) {
  const TensorSpec first = any_tensor(draw, kRealTypes, 1, 3);
  const int64_t dim = draw.dim(first.shape.size());
  Value::List tensors = {first};
  for (int more = draw.pick({0, 1, 1, 1, 2}); more > 0; --more) {
    const Shape shape = draw.one_in(30) ? Shape{0} : with_size_at(first.shape, dim, draw.size());
    tensors.emplace_back(tensor(shape, draw.dtype_beside(first.dtype)));
  }
  return {tensors, dim};
}

Value::List stack_call(Draw& draw) {
  const TensorSpec first = any_tensor(draw, kRealTypes, 0, 3);
  Value::List tensors = {first};
  for (int more = draw.pick({0, 1, 1, 1, 2}); more > 0; --more) {
    tensors.emplace_back(tensor(first.shape, draw.dtype_beside(first.dtype)));
  }
  return {tensors, draw.dim(first.shape.size() + 1)};
}

Value::List constant_pad_call(Draw& draw) {
  const TensorSpec self = any_tensor(draw, kRealTypes, 0, 3);
  const int ndim = self.shape.size();
  std::vector<int64_t> pad(ndim == 0 || draw.one_in(12) ? 0 : 2 * draw.between(1, ndim));
  for (int64_t& width : pad) width = draw.pick({0, 0, 0, 1, 1, 2, -1});
  return {self, pad, draw.flag() ? Value(0) : draw.scalar(self.dtype)};
}

}  // namespace

Table joining_family() {
  return {
      {"aten::cat(Tensor[] tensors, int dim=0) -> Tensor", cat, cat_call},
      {"aten::constant_pad_nd(Tensor self, SymInt[] pad, Scalar value=0) -> Tensor", constant_pad,
       constant_pad_call},
      {"aten::stack(Tensor[] tensors, int dim=0) -> Tensor", stack, stack_call},
  };
}

}  // namespace shardcheck::kernels
