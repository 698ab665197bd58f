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
  for_each_integer(schema, call, is_dim, [&](int64_t& dim) {
    if (!wrap_dim(dim, ndim)) dim %= ndim;
  });
  for (size_t i = 0; i < call.args.size(); ++i) {
    Value& dims = call.args[i].value;
    if (!is_dim(schema.parameters[i].role) || !dims.is<Value::List>()) continue;
    std::set<std::optional<int>> seen;
    std::erase_if(dims.as<Value::List>(), [&](const Value& dim) {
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
    if (placement.is_shard() && placement.dim >= dim && placement.dim-- == dim) return false;
  }
  return true;
}

}  // namespace

Moves without_first_dim(const Case& /*example*/, const Schema& schema) {
  return {[&schema](Case& example) {
    int ndim = 0;
    const auto tensors = example.call.tensors();
    for (const TensorSpec* tensor : tensors) ndim = std::max(ndim, tensor->shape.size());
    bool possible = ndim > 1;
    for (size_t i = 0; i < tensors.size() && possible; ++i) {
      if (tensors[i]->shape.size() == ndim) possible = drop_dim(example, i, 0);
    }
    for_each_integer(schema, example.call, is_dim, [&](int64_t& dim) {
      if (dim == 0 || dim == -ndim) possible = false;
      if (dim > 0) --dim;
    });
    return possible;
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

void change_all_ndims(Case& example, Variation& variation) {
  Call& call = example.call;
  Draw& draw = variation.draw;
  const TensorSpec* lead = lead_tensor(variation.schema, call);
  if (lead == nullptr) return;
  const int ndim = lead->shape.size();
  const bool add = ndim == 0 || (ndim < kMostDims && draw.flag());
  const int64_t dim = draw.one_in(3) ? draw.below(add ? ndim + 1 : ndim) : 0;
  const int64_t size = draw.one_in(5) ? 1 : guess_size(draw);
  // A batch dimension also goes in front of operands that have fewer dimensions, such as pivots.
  const int fewest = dim == 0 && draw.one_in(4) ? std::max(ndim - 1, 1) : ndim;

  for (TensorSpec* tensor : operands(variation.schema, call)) {
    Shape& shape = tensor->shape;
    if (shape.size() < fewest || shape.size() > ndim) continue;
    add ? shape.insert(dim, size) : shape.erase(dim);
  }
  for (size_t i = 0; i < call.args.size(); ++i) {
    Value& value = call.args[i].value;
    if (!may_hold_sizes(variation.schema.parameters[i].role) || !value.is<Value::List>()) continue;
    auto& sizes = value.as<Value::List>();
    if (sizes.size() != ndim || draw.one_in(3)) continue;
    add ? sizes.insert(sizes.begin() + dim, size) : sizes.erase(sizes.begin() + dim);
  }
  wrap_dims(variation.schema, call);
}

void change_one_ndim(Case& example, Variation& variation) {
  Call& call = example.call;
  Draw& draw = variation.draw;
  const std::vector<TensorSpec*> tensors = operands(variation.schema, call);
  if (tensors.empty()) return;
  Shape& shape = draw.pick(tensors)->shape;
  enum Change : uint8_t { Scalar, Trade, Copy, Grow, Shrink };
  switch (draw.pick({Scalar, Trade, Copy, Grow, Shrink, Shrink})) {
    case Scalar:
      shape = {};
      break;
    case Trade:
      std::swap(shape, draw.pick(tensors)->shape);
      break;
    case Copy:
      shape = draw.pick(tensors)->shape;
      break;
    case Grow:
      if (shape.size() < kMostDims) shape.insert(0, draw.one_in(3) ? 1 : guess_size(draw));
      break;
    case Shrink:
      if (!shape.empty()) shape.erase(draw.one_in(4) ? shape.size() - 1 : 0);
  }
  wrap_dims(variation.schema, call);
}

void redraw_shape(Case& example, Variation& variation) {
  Call& call = example.call;
  Draw& draw = variation.draw;
  const TensorSpec* lead = lead_tensor(variation.schema, call);
  if (lead == nullptr) return;
  const Shape old = lead->shape;
  const int ndim = draw.flag() ? std::min(old.size(), kMostDims) : draw.pick({0, 1, 2, 2, 3, 3, 4});
  const Shape shape =
      draw.one_in(4) ? Shape::filled(ndim, draw.between(2, 4)) : guess_shape(draw, ndim);
  for (TensorSpec* tensor : operands(variation.schema, call)) {
    if (tensor->shape == old) tensor->shape = shape;
  }
  wrap_dims(variation.schema, call);
}

}  // namespace shardcheck::moves
