#include <algorithm>

#include "kernels/aten/calls.h"
#include "kernels/families.h"
#include "kernels/support/checks.h"
#include "kernels/support/walk.h"

namespace shardcheck::kernels {
namespace {

/// The positions that index one dimension.
struct Subscript {
  int dim;
  Tensor positions;
};

using Subscripts = std::vector<Subscript>;

/// Adds what a mask over the dimensions from `first` on stands for: the coordinates of its trues.
Status add_mask(const Tensor& mask, const Shape& shape, int first, Subscripts& subscripts) {
  const auto bytes = mask.data<int64_t>();
  const int64_t count = mask.numel() - std::ranges::count(bytes, 0);
  const Shape strides = strides_of(mask.shape());
  for (int dim = 0; dim < mask.ndim(); ++dim) {
    if (mask.size(dim) != shape[first + dim]) return mismatch(mask.shape(), shape);
    Tensor positions(DType::Int64, {count});
    int64_t* out = positions.data<int64_t>().data();
    for (int64_t i = 0; i < mask.numel(); ++i) {
      if (bytes[i] != 0) *out++ = i / strides[dim] % mask.size(dim);
    }
    subscripts.push_back({first + dim, std::move(positions)});
  }
  return kOk;
}

Expected<Subscripts> subscripts_of(const Shape& shape, const OptionalTensors& indices) {
  Subscripts subscripts;
  subscripts.reserve(indices.size());
  int dim = 0;
  for (const Tensor* index : indices) {
    const bool is_mask = index != nullptr && index->dtype() <= DType::UInt8;
    const int first = dim;
    dim += is_mask ? index->ndim() : 1;
    if (dim > shape.size()) return reject("there are more indices than dimensions");
    if (is_mask) {
      const Status added = add_mask(*index, shape, first, subscripts);
      if (!added) return reject(added.error());
    } else if (index != nullptr) {
      if (!is_index_type(index->dtype())) return wrong_dtype(DType::Int64, index->dtype());
      subscripts.push_back({first, *index});
    }
  }
  if (subscripts.empty()) return reject("at least one index must be a tensor");
  return subscripts;
}

/// Where in a tensor of `shape` each broadcast combination of subscripts points. As in ATen, the
/// positions go unchecked if the result is empty.
Expected<Tensor> offsets_of(const Shape& shape, const Subscripts& subscripts) {
  Shape common;
  Shape rest = shape;
  for (const auto& [dim, positions] : subscripts) {
    if (!broadcast_with(common, positions.shape())) return mismatch(common, positions.shape());
    rest[dim] = 1;
  }
  Tensor offsets = Tensor::zeros(DType::Int64, common);
  int64_t* out = offsets.data<int64_t>().data();
  for (const Subscript& subscript : subscripts) {
    const int64_t size = shape[subscript.dim];
    const int64_t stride = numel(shape, subscript.dim + 1, shape.size());
    const int64_t* in = subscript.positions.data<int64_t>().data();
    std::optional<int64_t> stray;
    broadcast_walk(common, subscript.positions.shape()).for_each([&](auto at) {
      const int64_t position = in[at[1]];
      if (position < -size || position >= size) stray = position;
      out[at[0]] += (position < 0 ? position + size : position) * stride;
    });
    if (stray && (size == 0 || numel(rest) > 0)) return bad_index(*stray, size);
  }
  return offsets;
}

/// The elements that NumPy's advanced indexing selects. The subscripts' own shape stands where they
/// stood if they are neighbours, and else first.
struct Selection {
  Selection(const Shape& input, const Subscripts& subscripts, Tensor places)
      : offsets(std::move(places)), shape(input) {
    const Shape& common = offsets.shape();
    Shape strides = strides_of(input);
    for (int erased = 0; erased < std::ssize(subscripts); ++erased) {
      shape.erase(subscripts[erased].dim - erased);
      strides.erase(subscripts[erased].dim - erased);
    }
    const int spread = subscripts.back().dim - subscripts.front().dim + 1;
    const int place = spread == std::ssize(subscripts) ? subscripts.front().dim : 0;
    for (int dim = shape.size() - 1; dim >= place; --dim) walk.wrap(shape[dim], {strides[dim], 0});
    walk.wrap(numel(common), {0, 1});
    for (int dim = place - 1; dim >= 0; --dim) walk.wrap(shape[dim], {strides[dim], 0});
    for (int dim = 0; dim < common.size(); ++dim) shape.insert(place + dim, common[dim]);
  }

  /// Calls `visit(position)` with each one's place in the input, in the result's order.
  template <class Visit>
  void for_each(Visit visit) const {
    const int64_t* offset = offsets.data<int64_t>().data();
    walk.for_each([&](auto at) { visit(at[0] + offset[at[1]]); });
  }

  Tensor offsets;
  Shape shape;
  /// Over `shape`: the position in the input less the subscripts' offset, and that in the offsets.
  Walk<2> walk;
};

Expected<Selection> select_elements(const Shape& shape, const OptionalTensors& indices) {
  const auto subscripts = subscripts_of(shape, indices);
  if (!subscripts) return reject(subscripts.error());
  const auto offsets = offsets_of(shape, *subscripts);
  if (!offsets) return reject(offsets.error());
  return Selection(shape, *subscripts, *offsets);
}

Expected<Tensor> index(const Tensor& self, const OptionalTensors& indices) {
  const auto selection = select_elements(self.shape(), indices);
  if (!selection) return reject(selection.error());
  Tensor result(self.dtype(), selection->shape);
  const Cell* in = self.data<Cell>().data();
  Cell* out = result.data<Cell>().data();
  selection->for_each([&](int64_t from) { *out++ = in[from]; });
  return result;
}

Expected<Tensor> index_put(const Tensor& self, const OptionalTensors& indices, const Tensor& values,
                           bool accumulate) {
  const auto selection = select_elements(self.shape(), indices);
  if (!selection) return reject(selection.error());
  const Shape& shape = selection->shape;
  if (values.dtype() != self.dtype()) return wrong_dtype(self.dtype(), values.dtype());
  if (!broadcasts_to(values.shape(), shape)) return mismatch(values.shape(), shape);
  const Tensor source = expanded(values, shape);
  Tensor result = self.clone();
  with_storage(self.dtype(), [&]<class T>(T) {
    const T* in = source.data<T>().data();
    T* out = result.data<T>().data();
    selection->for_each([&](int64_t to) { out[to] = accumulate ? out[to] + *in++ : *in++; });
  });
  return narrowed(std::move(result));
}

/// A mask with fixed values, since they decide the shape of what it selects.
Tensor draw_mask(Draw& draw, int64_t size) {
  Tensor mask(DType::Bool, {size});
  for (int64_t& byte : mask.data<int64_t>()) byte = draw.below(2);
  return mask;
}

Value::List index_call(Draw& draw) {
  const TensorSpec self = {draw.shape(1, 3, 1), draw.dtype()};
  const Shape common = draw.shape(0, 2);
  const bool masked = draw.one_in(8);
  const int64_t last = draw.below(self.shape.size());
  Value::List indices(last + 1);
  for (int dim = 0; dim <= last; ++dim) {
    if (dim < last && (masked || draw.flag())) continue;
    const auto size = static_cast<double>(self.shape[dim]);
    const Shape shape = draw.broadcastable(common);
    indices[dim] = masked ? TensorSpec::fixed(draw_mask(draw, self.shape[dim]))
                          : tensor(shape, DType::Int64, draw.one_in(3) ? -size : 0, size - 1);
  }
  return {self, indices};
}

Value::List index_put_call(Draw& draw) {
  Value::List call = index_call(draw);
  const TensorSpec self = call[0].as<TensorSpec>();
  const auto& indices = call[1].as<Value::List>();
  Tensors samples(indices.size());
  OptionalTensors pointers(indices.size());
  for (size_t i = 0; i < indices.size(); ++i) {
    if (indices[i].is<None>()) continue;
    const auto& spec = indices[i].as<TensorSpec>();
    samples[i] = spec.values.value_or(Tensor::zeros(spec.dtype, spec.shape));
    pointers[i] = &samples[i];
  }
  const Shape shape = select_elements(self.shape, pointers)->shape;
  call.insert(call.end(), {tensor(draw.broadcastable(shape), self.dtype), draw.flag()});
  return call;
}

}  // namespace

Table indexing_family() {
  return {
      {"aten::index.Tensor(Tensor self, Tensor?[] indices) -> Tensor", index, index_call},
      {"aten::index_put(Tensor self, Tensor?[] indices, Tensor values, bool accumulate=False) -> "
       "Tensor",
       index_put, index_put_call},
  };
}

}  // namespace shardcheck::kernels
