#include <algorithm>

#include "calls/guess.h"
#include "calls/mutation.h"
#include "calls/roles.h"

namespace shardcheck {
namespace {

/// Each tensor multiplies the placements to try.
constexpr size_t kLongestTensorList = 3;

/// The position of a parameter that `wanted` takes.
template <class Wanted>
std::optional<size_t> pick_parameter(Mutagen& mutagen, Wanted wanted) {
  std::vector<size_t> positions;
  for (size_t i = 0; i < mutagen.schema.parameters.size(); ++i) {
    if (wanted(mutagen.schema.parameters[i], i)) positions.push_back(i);
  }
  if (positions.empty()) return std::nullopt;
  return mutagen.draw.pick(positions);
}

Value& pick_item(Value& value, Draw& draw) {
  if (!value.is<Value::List>() || value.as<Value::List>().empty()) return value;
  auto& items = value.as<Value::List>();
  return items[draw.below(items.size())];
}

/// A small step from a value that works often works too.
void nudge(Value& item, const Parameter& parameter, const Call& call, Draw& draw) {
  const Role role = role_of(parameter);
  const TensorSpec* lead = lead_tensor(call);
  if (role == Role::Flag) {
    item = !item.as<bool>();
  } else if (role == Role::Integer && draw.flag()) {
    item = item.as<int64_t>() + draw.pick({-1, 1});
  } else if (role == Role::Dim && lead != nullptr && draw.one_in(3)) {
    const int64_t dim = item.as<int64_t>();
    item = dim < 0 ? dim + lead->shape.size() : dim - lead->shape.size();
  } else if (parameter.type.optional_items && draw.flag()) {
    item = None();
  } else {
    item = guess_item(parameter, call, draw);
  }
}

void change_value(Call& call, size_t position, Mutagen& mutagen) {
  const Parameter& parameter = mutagen.schema.parameters[position];
  const Value::List& known = mutagen.known[position];
  Draw& draw = mutagen.draw;
  Value& value = call.args[position].value;
  Value& item = pick_item(value, draw);
  if (parameter.type.optional && !value.is<None>() && draw.one_in(4)) {
    value = None();
  } else if (!known.empty() && (role_of(parameter) == Role::Text || draw.one_in(5))) {
    value = draw.pick(known);
  } else if (value.is<None>() || item.is<Value::List>() || (&item != &value && draw.flag())) {
    value = guess_value(parameter, call, draw);
  } else {
    nudge(item, parameter, call, draw);
  }
}

bool can_become(const TensorSpec& tensor, DType dtype) {
  return is_free(tensor) || (is_float(tensor.dtype) && is_float(dtype));
}

void convert(TensorSpec& tensor, DType dtype) {
  tensor.dtype = dtype;
  if (tensor.values) tensor.values = tensor.values->to(dtype);
}

/// Whether `value` is a tensor of any values, and not the call's only data.
bool is_dispensable(const Value& value, const Call& call) {
  const auto data = [](const TensorSpec* tensor) { return is_data(*tensor); };
  return value.is<TensorSpec>() && is_free(value.as<TensorSpec>()) &&
         std::ranges::count_if(call.tensors(), data) > 1;
}

/// A fraction or an infinity would make an integer call fail for a reason that is not its dtype.
void round_scalars(const Schema& schema, Call& call) {
  for (size_t i = 0; i < call.args.size(); ++i) {
    if (schema.parameters[i].type.base != Type::Base::Scalar) continue;
    for_each_leaf(call.args[i].value, [](Value& leaf) {
      if (leaf.is<double>()) leaf = truncate_to_integer(std::clamp(leaf.as<double>(), -8.0, 8.0));
    });
  }
}

}  // namespace

void change_argument(Call& call, Mutagen& mutagen) {
  const auto position = pick_parameter(mutagen, [](const Parameter& parameter, size_t) {
    const Role role = role_of(parameter);
    if (role == Role::Operand) return parameter.type.optional || parameter.type.optional_items;
    return role != Role::Output && role != Role::Setting;
  });
  if (position) change_value(call, *position, mutagen);
}

void change_scalar(Call& call, Mutagen& mutagen) {
  const auto position = pick_parameter(mutagen, [&](const Parameter& parameter, size_t i) {
    return role_of(parameter) == Role::DType ||
           (parameter.type.base == Type::Base::Scalar && !call.args[i].value.is<None>());
  });
  if (position) change_value(call, *position, mutagen);
}

void swap_number_and_tensor(Call& call, Mutagen& mutagen) {
  const auto position = pick_parameter(mutagen, [](const Parameter& parameter, size_t) {
    return role_of(parameter) == Role::Operand && !parameter.type.list && !parameter.type.mutated;
  });
  if (!position) return;
  Value& value = call.args[*position].value;
  if (value.is_number() && mutagen.draw.flag()) {
    value = guess_item(mutagen.schema.parameters[*position], call, mutagen.draw);
  } else if (value.is_number() || is_dispensable(value, call)) {
    value = guess_item({.type = {.base = Type::Base::Scalar}}, call, mutagen.draw);
  }
}

void change_list_lengths(Call& call, Mutagen& mutagen) {
  const auto position = pick_parameter(mutagen, [&](const Parameter& parameter, size_t i) {
    return parameter.type.length == 0 && call.args[i].value.is<Value::List>();
  });
  if (!position) return;
  const size_t length = call.args[*position].value.as<Value::List>().size();
  if (length == 0) return;
  const int64_t item = mutagen.draw.below(length);
  const bool grow = length < kLongestTensorList && mutagen.draw.flag();
  for (Argument& arg : call.args) {
    if (!arg.value.is<Value::List>() || arg.value.as<Value::List>().size() != length) continue;
    auto& items = arg.value.as<Value::List>();
    if (grow) {
      items.push_back(items[item]);
    } else {
      items.erase(items.begin() + item);
    }
  }
}

void change_positions(Call& call, Mutagen& mutagen) {
  const bool mask = mutagen.draw.one_in(3);
  for (TensorSpec* tensor : call.tensors()) {
    if (!holds_positions(*tensor)) continue;
    tensor->range = tensor->range == kPositions ? kSignedPositions : kPositions;
    if (!mask) continue;
    Shape leading = lead_tensor(call)->shape;
    while (leading.size() > 1 && mutagen.draw.flag()) leading.pop_back();
    *tensor = {.shape = leading, .dtype = DType::Bool};
    return;
  }
}

void retype(const Schema& schema, Call& call, DType dtype) {
  const TensorSpec* lead = lead_tensor(call);
  if (lead == nullptr) return;
  const DType old = lead->dtype;
  for (Argument& arg : call.args) {
    if (names_mask(arg.name) || (old == DType::Bool && arg.name == "indices")) continue;
    for_each_leaf(arg.value, [&](Value& leaf) {
      if (!leaf.is<TensorSpec>()) return;
      auto& tensor = leaf.as<TensorSpec>();
      if (tensor.dtype == old && can_become(tensor, dtype)) convert(tensor, dtype);
    });
    if (arg.name == "input_dtype") arg.value = dtype;
  }
  if (is_inexact(old) && !is_inexact(dtype)) round_scalars(schema, call);
}

void change_all_dtypes(Call& call, Mutagen& mutagen) {
  retype(mutagen.schema, call, mutagen.draw.pick(mutagen.dtypes));
}

void change_one_dtype(Call& call, Mutagen& mutagen) {
  const std::vector<TensorSpec*> tensors = operands(mutagen.schema, call);
  if (tensors.empty()) return;
  TensorSpec& tensor = *mutagen.draw.pick(tensors);
  const TensorSpec* lead = lead_tensor(call);
  const DType dtype = mutagen.draw.one_in(4) ? lead->dtype : mutagen.draw.pick(mutagen.dtypes);
  if (holds_positions(tensor)) {
    tensor.dtype = tensor.dtype == DType::Int64 ? DType::Int32 : DType::Int64;
  } else if (can_become(tensor, dtype)) {
    convert(tensor, dtype);
  }
}

}  // namespace shardcheck
