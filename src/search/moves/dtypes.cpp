#include <algorithm>

#include "search/edits.h"
#include "search/moves/kinds.h"
#include "search/roles.h"

namespace shardcheck {
namespace {

bool can_become(const TensorSpec& tensor, DType dtype) {
  return is_free(tensor) || (is_float(tensor.dtype) && is_float(dtype));
}

void convert(TensorSpec& tensor, DType dtype) {
  tensor.dtype = dtype;
  if (tensor.values) tensor.values = tensor.values->to(dtype);
}

/// A fraction or an infinity would make an integer call fail for a reason that is not its dtype.
void round_scalars(const Schema& schema, Call& call) {
  static constexpr double kLargest = 8;
  for (size_t i = 0; i < call.args.size(); ++i) {
    if (schema.parameters[i].type.base != Type::Base::Scalar) continue;
    for_each_leaf(call.args[i].value, [](Value& leaf) {
      if (leaf.is<double>())
        leaf = truncate_to_integer(std::clamp(leaf.as<double>(), -kLargest, kLargest));
    });
  }
}

bool has_dtype_default(const Parameter& parameter) {
  return parameter.default_value && !parameter.default_value->is<None>();
}

/// Tensors and arguments of one dtype probably have to agree, so they change together.
Move replacing_dtype(const Schema& schema, DType from, DType to) {
  return [=, &schema](Case& example) {
    const auto tensors = example.call.tensors();
    for (size_t input = 0; input < tensors.size(); ++input) {
      if (tensors[input]->dtype != from || tensors[input]->values) continue;
      tensors[input]->dtype = to;
      if (example.shares.empty()) continue;
      if (is_complex(from)) return false;
      for (Tensor& share : example.shares[input]) share = share.to(to);
    }
    for (Argument& arg : example.call.args) {
      // An argument with a default becomes plain by taking that.
      if (arg.value == Value(from) && !has_dtype_default(*schema.find(arg.name))) arg.value = to;
    }
    return true;
  };
}

}  // namespace

void retype(const Schema& schema, Call& call, DType dtype) {
  const TensorSpec* lead = lead_tensor(schema, call);
  if (lead == nullptr) return;
  const DType old = lead->dtype;
  for (size_t i = 0; i < call.args.size(); ++i) {
    const Parameter& parameter = schema.parameters[i];
    // A list of indices may hold masks.
    const bool holds_masks = parameter.role == Role::Index && parameter.type.list;
    if (parameter.role == Role::Mask || (holds_masks && old == DType::Bool)) continue;
    for_each_of<TensorSpec>(call.args[i].value, [&](TensorSpec& tensor) {
      if (tensor.dtype == old && can_become(tensor, dtype)) convert(tensor, dtype);
    });
    if (parameter.name == "input_dtype") call.args[i].value = dtype;
  }
  if (is_inexact(old) && !is_inexact(dtype)) round_scalars(schema, call);
}

namespace moves {

/// Each dtype becomes float32 or, failing that, a narrow integer becomes int64.
Moves plain_dtypes(const Case& /*example*/, const Schema& schema) {
  Moves moves;
  for (int id = 0; id <= static_cast<int>(DType::Complex128); ++id) {
    const auto dtype = static_cast<DType>(id);
    moves.push_back(replacing_dtype(schema, dtype, DType::Float32));
    if (is_integer(dtype)) moves.push_back(replacing_dtype(schema, dtype, DType::Int64));
  }
  return moves;
}

void Mover::change_all_dtypes() { retype(schema, call, draw.pick(variation.dtypes)); }

void Mover::change_one_dtype() {
  const std::vector<TensorSpec*> tensors = operands(schema, call);
  if (tensors.empty()) return;
  TensorSpec& tensor = *draw.pick(tensors);
  const TensorSpec* lead = lead_tensor(schema, call);
  const DType dtype = draw.one_in(4) ? lead->dtype : draw.pick(variation.dtypes);
  if (!is_data(tensor) && is_integer(tensor.dtype) &&
      (holds_positions(tensor) || variation.checks == Checks::Everything)) {
    // Indices have two widths.
    convert(tensor, tensor.dtype == DType::Int64 ? DType::Int32 : DType::Int64);
  } else if (can_become(tensor, dtype)) {
    // A mask of bytes stays a mask.
    if (tensor.dtype == DType::Bool && dtype == DType::UInt8 && draw.flag())
      tensor.range = Range{0, 1};
    convert(tensor, dtype);
  }
}

}  // namespace moves
}  // namespace shardcheck
