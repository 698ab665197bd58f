#include "search/moves/guess.h"

#include <algorithm>
#include <array>
#include <utility>

#include "search/roles.h"

namespace shardcheck {
namespace {

constexpr std::array kDTypeArguments = {DType::Bool,    DType::UInt8,   DType::Int32,
                                        DType::Int64,   DType::Float16, DType::BFloat16,
                                        DType::Float32, DType::Float64, DType::Complex64};

Shape shape_of(const TensorSpec* lead) { return lead != nullptr ? lead->shape : Shape(); }

int64_t size_from(const Shape& shape, Draw& draw) {
  return shape.empty() ? guess_size(draw) : draw.pick(shape);
}

/// Mostly the shape of an elementwise partner, else that of a weight, a bias or a factor.
Shape partner_shape(Shape shape, Draw& draw) {
  enum Partner : uint8_t { kScalar, kBias, kWeight, kBroadcast, kSame };
  switch (draw.pick({kScalar, kBias, kBias, kWeight, kBroadcast, kSame, kSame, kSame})) {
    case kScalar:
      return {};
    case kBias:
      return {size_from(shape, draw)};
    case kWeight:
      if (shape.size() < 2) return {size_from(shape, draw), guess_size(draw)};
      shape[shape.size() - 2] = std::exchange(shape.back(), guess_size(draw));
      return shape;
    case kBroadcast:
      return draw.broadcastable(shape);
    default:
      return shape;
  }
}

TensorSpec guess_tensor(const Parameter& parameter, const TensorSpec* lead, Draw& draw) {
  const Shape shape = lead != nullptr ? partner_shape(lead->shape, draw)
                                      : guess_shape(draw, draw.pick({1, 2, 2, 3, 3, 4, 5}));
  if (parameter.role == Role::Mask) return tensor(shape, DType::Bool);
  // The `target` of a loss may be data as well.
  if (parameter.role == Role::Index && (parameter.name != "target" || draw.flag())) {
    return {.shape = shape, .dtype = DType::Int64, .range = kPositions};
  }
  if (lead != nullptr && is_data(*lead) && lead->dtype != DType::Bool) {
    return tensor(shape, lead->dtype);
  }
  return tensor(shape, draw.one_in(4) ? draw.pick({DType::Int64, DType::Bool, DType::Float64,
                                                   DType::Complex64})
                                      : DType::Float32);
}

Value guess_number(const Type& type, const Call& call, Draw& draw) {
  if (!call.args.empty() && draw.one_in(4)) {
    const Value& other = call.args[draw.below(call.args.size())].value;
    if (other.is<double>() || (other.is<int64_t>() && type.base != Type::Base::Float)) return other;
  }
  if (draw.one_in(10)) return draw.flag() ? HUGE_VAL : -HUGE_VAL;
  if (type.base == Type::Base::Float || draw.flag()) {
    return draw.pick({-2.5, -1.0, -0.5, 0.0, 0.25, 0.5, 1.0, 1.5, 2.0, 3.0});
  }
  return draw.one_in(12) ? Value(draw.flag()) : Value(draw.pick({-3, -2, -1, 0, 1, 2, 3, 5}));
}

int64_t guess_integer(const Shape& lead, Draw& draw) {
  if (!draw.one_in(3)) return draw.pick({-2, -1, 0, 0, 1, 1, 2, 2, 3});
  const int64_t size = size_from(lead, draw);
  return draw.pick({size, size, size - 1, size + 1, -size});
}

/// Another shape with as many elements: dimensions merged, split or added.
Shape refactored(Shape shape, Draw& draw) {
  for (int64_t steps = draw.between(1, 2); steps > 0 && shape.size() + 1 < kMaxDims; --steps) {
    const int64_t dim = draw.below(shape.size() + 1);
    const int64_t factor = draw.pick({2, 2, 3});
    if (dim + 1 < shape.size() && draw.flag()) {
      shape[dim + 1] *= shape[dim];
      shape.erase(dim);
    } else if (dim < shape.size() && shape[dim] % factor == 0) {
      shape[dim] /= factor;
      shape.insert(dim + draw.below(2), factor);
    } else if (dim + 1 < shape.size()) {
      std::swap(shape[dim], shape[dim + 1]);
    } else {
      shape.insert(draw.below(shape.size() + 1), 1);
    }
  }
  return shape;
}

Shape partition(int64_t total, Draw& draw) {
  Shape parts;
  for (int64_t more = draw.between(0, 2); more > 0; --more) {
    parts.push_back(draw.between(0, total));
    total -= parts.back();
  }
  parts.push_back(total);
  return parts;
}

/// Sizes of a view, an expansion, a split or trailing dimensions.
Shape guess_sizes(Shape shape, Draw& draw) {
  enum Sizes : uint8_t { kSplit, kTrailing, kExpansion, kView };
  switch (draw.pick({kSplit, kTrailing, kExpansion, kView, kView})) {
    case kSplit:
      return partition(size_from(shape, draw), draw);
    case kTrailing:
      for (int64_t drop = draw.below(shape.size()); drop > 0; --drop) shape.erase(0);
      return shape;
    case kExpansion:
      for (int64_t& size : shape) size = size == 1 ? guess_size(draw) : size;
      if (draw.flag() && shape.size() < kMaxDims) shape.insert(0, guess_size(draw));
      break;
    case kView:
      shape = refactored(shape, draw);
  }
  if (!shape.empty() && draw.one_in(3)) shape[draw.below(shape.size())] = -1;
  return shape;
}

std::vector<int64_t> guess_dims(int ndim, Draw& draw) {
  if (draw.one_in(5)) return draw.permutation(ndim);
  std::vector<int64_t> dims = draw.dims(ndim);
  if (!dims.empty() && draw.one_in(8)) dims.push_back(dims.front());
  return dims;
}

/// That of the other tensor lists, which a foreach operator pairs up.
int64_t list_length(const Type& type, const Call& call, Draw& draw) {
  if (type.length > 0) return type.length;
  for (const Argument& arg : call.args) {
    if (!arg.value.is<Value::List>()) continue;
    const auto& items = arg.value.as<Value::List>();
    if (!items.empty() && items[0].is<TensorSpec>()) return std::ssize(items);
  }
  return draw.between(1, type.base == Type::Base::Tensor ? 2 : 4);
}

}  // namespace

int64_t guess_size(Draw& draw) { return draw.pick({2, 2, 3, 3, 4, 4, 4, 5, 5, 6, 6}); }

Shape guess_shape(Draw& draw, int ndim) {
  Shape shape;
  while (shape.size() < ndim) shape.push_back(ndim > 3 ? draw.between(2, 4) : guess_size(draw));
  return shape;
}

Value guess_item(const Schema& schema, const Parameter& parameter, const Call& call, Draw& draw) {
  const TensorSpec* lead = lead_tensor(schema, call);
  switch (parameter.role) {
    case Role::Dim:
      // Some operators count the dimensions of their result, which has one more.
      return draw.dim(shape_of(lead).size() + (draw.one_in(6) ? 1 : 0));
    case Role::Choice:
      return draw.between(0, 2);
    case Role::Shape:
    case Role::Sizes:
    case Role::Integer:
      return guess_integer(shape_of(lead), draw);
    case Role::Number:
      return guess_number(parameter.type, call, draw);
    case Role::Flag:
      return draw.flag();
    case Role::DType:
      return draw.pick(kDTypeArguments);
    case Role::Text:
      return parameter.default_value.value_or(draw.pick({"sum", "mean", "none"}));
    case Role::Setting:
      if (parameter.type.name == "Device" && !parameter.type.optional) return "cpu";
      return parameter.default_value.value_or(Value());
    default:
      return guess_tensor(parameter, lead, draw);
  }
}

Value guess_value(const Schema& schema, const Parameter& parameter, const Call& call, Draw& draw) {
  const Role role = parameter.role;
  if (!parameter.type.list || role == Role::Setting)
    return guess_item(schema, parameter, call, draw);
  const Shape lead = shape_of(lead_tensor(schema, call));
  if (role == Role::Dim) return guess_dims(lead.size(), draw);
  if (may_hold_sizes(role) && parameter.type.length == 0 && !draw.one_in(3)) {
    return guess_sizes(lead, draw);
  }
  Value::List items(list_length(parameter.type, call, draw),
                    guess_item(schema, parameter, call, draw));
  if (!is_operand(role) && draw.flag()) items.back() = guess_item(schema, parameter, call, draw);
  return items;
}

}  // namespace shardcheck
