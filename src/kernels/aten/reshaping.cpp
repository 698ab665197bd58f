#include <algorithm>

#include "kernels/aten/calls.h"
#include "kernels/families.h"
#include "kernels/support/broadcast.h"
#include "kernels/support/dims.h"

namespace shardcheck::kernels {
namespace {

Expected<Tensor> identity(const Tensor& self) { return self; }

Expected<Tensor> view(const Tensor& self, Ints size) {
  Shape shape(size);
  int64_t* open = std::ranges::find(shape, -1);
  if (open != shape.end()) *open = 1;
  if (const auto valid = checked_shape(shape); !valid) return reject(valid.error());
  if (open != shape.end()) {
    if (numel(shape) == 0) return reject("the size -1 is ambiguous beside a size 0");
    *open = self.numel() / numel(shape);
  }
  if (numel(shape) != self.numel()) return mismatch(self.shape(), Shape(size));
  return self.reshaped(shape);
}

Expected<Tensor> expand(const Tensor& self, Ints size) {
  Shape shape(size);
  const int added = shape.size() - self.ndim();
  for (int dim = 0; added >= 0 && dim < self.ndim(); ++dim) {
    if (shape[added + dim] == -1) shape[added + dim] = self.size(dim);
  }
  if (!broadcasts_to(self.shape(), shape)) return mismatch(self.shape(), shape);
  if (const auto valid = checked_shape(shape); !valid) return reject(valid.error());
  return expanded(self, shape);
}

Expected<Tensor> flatten(const Tensor& self, int64_t start_dim, int64_t end_dim) {
  const auto first = wrap_dim(start_dim, self.ndim());
  const auto last = wrap_dim(end_dim, self.ndim());
  if (!first || !last) return bad_dim(first ? end_dim : start_dim, self.ndim());
  if (*first > *last) return reject("start_dim comes after end_dim");
  if (self.ndim() == 0) return self.reshaped({1});
  Shape shape = resized(self.shape(), *last, numel(self.shape(), *first, *last + 1));
  for (int dim = *first; dim < *last; ++dim) shape.erase(*first);
  return self.reshaped(shape);
}

Tensor squeezed(const Tensor& self, DimSet dims) {
  Shape shape;
  for (int dim = 0; dim < self.ndim(); ++dim) {
    if (!dims[dim] || self.size(dim) != 1) shape.push_back(self.size(dim));
  }
  return self.reshaped(shape);
}

Expected<Tensor> squeeze_all(const Tensor& self) { return squeezed(self, DimSet().set()); }

Expected<Tensor> squeeze(const Tensor& self, Ints dim) {
  return dim_set(dim, self.ndim()).map([&](DimSet dims) { return squeezed(self, dims); });
}

Expected<Tensor> unsqueeze(const Tensor& self, int64_t dim) {
  const auto axis = wrap_dim(dim, self.ndim() + 1);
  if (!axis) return bad_dim(dim, self.ndim() + 1);
  Shape shape = self.shape();
  shape.insert(*axis, 1);
  return self.reshaped(shape);
}

/// `factors` with some neighbours multiplied together.
Shape regrouped(Draw& draw, const Shape& factors) {
  Shape shape;
  for (const int64_t factor : factors) {
    if (!shape.empty() && draw.one_in(3)) {
      shape.back() *= factor;
    } else {
      shape.push_back(factor);
    }
  }
  if (draw.one_in(5)) shape.insert(draw.between(0, shape.size()), 1);
  return shape;
}

/// Both shapes group the same factors, so dimensions are split, merged and kept.
Value::List view_call(Draw& draw) {
  Shape factors = draw.shape();
  const TensorSpec self = {regrouped(draw, factors), draw.dtype()};
  if (draw.one_in(8)) std::ranges::reverse(factors);
  Shape size = regrouped(draw, factors);
  if (!size.empty() && numel(size) > 0 && draw.one_in(3)) size[draw.below(size.size())] = -1;
  return {self, size};
}

Value::List expand_call(Draw& draw) {
  TensorSpec self = any_tensor(draw);
  Shape size = self.shape;
  self.shape = draw.broadcastable(draw.broadcastable(size));
  for (int back = 1; back <= self.shape.size(); ++back) {
    if (draw.one_in(5)) size[size.size() - back] = -1;
  }
  return {self, size};
}

Value::List flatten_call(Draw& draw) {
  const TensorSpec self = any_tensor(draw);
  const int count = std::max(self.shape.size(), 1);
  const int64_t first = draw.below(count);
  return {self, first, draw.between(first, count - 1) - count};
}

template <Generator kCall>
Value::List with_more_ones(Draw& draw) {
  Value::List call = kCall(draw);
  for (int64_t& size : call[0].as<TensorSpec>().shape) size = draw.one_in(3) ? 1 : size;
  return call;
}

Value::List unsqueeze_call(Draw& draw) {
  const TensorSpec self = any_tensor(draw);
  return {self, draw.dim(self.shape.size() + 1)};
}

}  // namespace

Table reshaping_family() {
  return {
      {"aten::_unsafe_view(Tensor self, SymInt[] size) -> Tensor", view, view_call},
      {"aten::alias(Tensor(a) self) -> Tensor(a)", identity, unary_call<>},
      {"aten::clone(Tensor self, *, MemoryFormat? memory_format=None) -> Tensor", identity,
       unary_call<>},
      {"aten::detach(Tensor(a) self) -> Tensor(a)", identity, unary_call<>},
      {"aten::expand(Tensor(a) self, SymInt[] size, *, bool implicit=False) -> Tensor(a)", expand,
       expand_call},
      {"aten::flatten.using_ints(Tensor(a) self, int start_dim=0, int end_dim=-1) -> Tensor(a)",
       flatten, flatten_call},
      {"aten::reshape(Tensor(a) self, SymInt[] shape) -> Tensor(a)", view, view_call},
      {"aten::squeeze(Tensor(a) self) -> Tensor(a)", squeeze_all, with_more_ones<unary_call<>>},
      {"aten::squeeze.dim(Tensor(a) self, int dim) -> Tensor(a)", squeeze,
       with_more_ones<dim_call<>>},
      {"aten::squeeze.dims(Tensor(a) self, int[] dim) -> Tensor(a)", squeeze,
       with_more_ones<dims_call>},
      {"aten::unsqueeze(Tensor(a) self, int dim) -> Tensor(a)", unsqueeze, unsqueeze_call},
      {"aten::view(Tensor(a) self, SymInt[] size) -> Tensor(a)", view, view_call},
  };
}

}  // namespace shardcheck::kernels
