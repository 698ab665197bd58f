#include <algorithm>
#include <set>

#include "search/moves/guess.h"
#include "search/moves/kinds.h"
#include "search/roles.h"

namespace shardcheck::moves {
namespace {

constexpr int kMostDims = 6;

bool is_dim(Role role) { return role == Role::Dim; }

/// Repairs the dim arguments that a smaller number of dimensions has left out of range.
void wrap_dims(const Schema& schema, Call& call) {
  const int ndim = std::max(lead_tensor(schema, call)->shape.size(), 1);
  for (int64_t* dim : parts_of<int64_t>(schema, call, is_dim)) {
    if (!wrap_dim(*dim, ndim)) *dim %= ndim;
  }
  for (Value::List* dims : parts_of<Value::List>(schema, call, is_dim)) {
    std::set<std::optional<int>> seen;
    std::erase_if(*dims, [&](const Value& dim) {
      return dim.is<int64_t>() && !seen.insert(wrap_dim(dim.as<int64_t>(), ndim)).second;
    });
  }
}

/// Keeps the first slice of one input along `dim`. False if a placement or fixed values need more.
bool drop_dim(Case& example, size_t input, int dim) {
  TensorSpec& tensor = *example.call.tensors()[input];
  if (tensor.values || tensor.shape[dim] == 0) return false;
  tensor.shape.erase(dim);
  tensor.strides.reset();
  if (!example.shares.empty()) {
    for (Tensor& share : example.shares[input])
      share = slice(share, dim, 0, 1).reshaped(tensor.shape);
  }
  if (example.inputs.empty()) return true;
  for (Placement& placement : example.inputs[input]) {
    if (!placement.is_shard() || placement.dim < dim) continue;
    if (placement.dim-- == dim) return false;
  }
  return true;
}

}  // namespace

Moves without_first_dim(const Case& /*example*/, const Schema& schema) {
  return {[&schema](Case& example) {
    int ndim = 0;
    const auto tensors = example.call.tensors();
    for (const TensorSpec* tensor : tensors) ndim = std::max(ndim, tensor->shape.size());
    if (ndim < 2) return false;
    for (size_t i = 0; i < tensors.size(); ++i) {
      if (tensors[i]->shape.size() == ndim && !drop_dim(example, i, 0)) return false;
    }
    return std::ranges::all_of(parts_of<int64_t>(schema, example.call, is_dim), [&](int64_t* dim) {
      return *dim > 0 ? --*dim >= 0 : *dim != 0 && *dim != -ndim;
    });
  }};
}

Moves without_last_dim(const Case& /*example*/, const Schema& /*schema*/) {
  return {[](Case& example) {
    const auto tensors = example.call.tensors();
    for (size_t i = 0; i < tensors.size(); ++i) {
      const Shape& shape = tensors[i]->shape;
      if (!shape.empty() && shape.back() == 1 && !drop_dim(example, i, shape.size() - 1))
        return false;
    }
    return true;
  }};
}

void Mover::change_all_ndims() {
  const TensorSpec* lead = lead_tensor(schema, call);
  if (lead == nullptr) return;
  const int ndim = lead->shape.size();
  const bool add = ndim == 0 || (ndim < kMostDims && draw.flag());
  const int64_t dim = draw.one_in(3) ? draw.below(add ? ndim + 1 : ndim) : 0;
  const int64_t size = draw.one_in(5) ? 1 : guess_size(draw);
  // A batch dimension also goes in front of operands that have fewer dimensions, such as pivots.
  const int fewest = dim == 0 && draw.one_in(4) ? std::max(ndim - 1, 1) : ndim;

  for (TensorSpec* tensor : operands(schema, call)) {
    Shape& shape = tensor->shape;
    if (shape.size() < fewest || shape.size() > ndim) continue;
    add ? shape.insert(dim, size) : shape.erase(dim);
  }
  for (Value::List* sizes : parts_of<Value::List>(schema, call, may_hold_sizes)) {
    if (sizes->size() != ndim || draw.one_in(3)) continue;
    add ? sizes->insert(sizes->begin() + dim, size) : sizes->erase(sizes->begin() + dim);
  }
  wrap_dims(schema, call);
}

void Mover::change_one_ndim() {
  const std::vector<TensorSpec*> tensors = operands(schema, call);
  if (tensors.empty()) return;
  Shape& shape = draw.pick(tensors)->shape;
  enum Change : uint8_t { kScalar, kTrade, kCopy, kGrow, kShrink };
  switch (draw.pick({kScalar, kTrade, kCopy, kGrow, kShrink, kShrink})) {
    case kScalar:
      shape = {};
      break;
    case kTrade:
      std::swap(shape, draw.pick(tensors)->shape);
      break;
    case kCopy:
      shape = draw.pick(tensors)->shape;
      break;
    case kGrow:
      if (shape.size() < kMostDims) shape.insert(0, draw.one_in(3) ? 1 : guess_size(draw));
      break;
    case kShrink:
      if (!shape.empty()) shape.erase(draw.one_in(4) ? shape.size() - 1 : 0);
  }
  wrap_dims(schema, call);
}

void Mover::redraw_shape() {
  const TensorSpec* lead = lead_tensor(schema, call);
  if (lead == nullptr) return;
  const Shape old = lead->shape;
  const int ndim = draw.flag() ? std::min(old.size(), kMostDims) : draw.pick({0, 1, 2, 2, 3, 3, 4});
  const Shape shape =
      draw.one_in(4) ? Shape::filled(ndim, draw.between(2, 4)) : guess_shape(draw, ndim);
  for (TensorSpec* tensor : operands(schema, call)) {
    if (tensor->shape == old) tensor->shape = shape;
  }
  wrap_dims(schema, call);
}

}  // namespace shardcheck::moves
