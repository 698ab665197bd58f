#include "calls/adapt.h"

#include <algorithm>

#include "base/error.h"
#include "op/binding.h"
#include "search/moves/guess.h"
#include "search/roles.h"

namespace shardcheck {
namespace {

/// Polynomials loop `n` times for each element.
constexpr Range kDegrees{0, 6};

bool suits_item(const Value& value, const Type& type) {
  using Base = Type::Base;
  switch (type.base) {
    case Base::Tensor:
      return value.is<TensorSpec>();
    case Base::Int:
      return value.is<int64_t>();
    case Base::Float:
    case Base::Scalar:
      return value.is_number();
    case Base::Bool:
      return value.is<bool>();
    case Base::String:
      return value.is<std::string>();
    case Base::DType:
      return value.is<DType>();
    case Base::Other:
      break;
  }
  return true;
}

/// `value` as the type takes it. An item becomes a list of two, and a list its first item.
std::optional<Value> coerce(const Value& value, const Type& type) {
  if (value.is<None>()) return type.optional ? std::optional(value) : std::nullopt;
  if (type.base == Type::Base::Other) return value;
  if (!value.is<Value::List>()) {
    if (!suits_item(value, type)) return std::nullopt;
    if (!type.list) return value;
    return Value::List(type.base == Type::Base::Int ? std::max(type.length, 1) : 2, value);
  }
  const auto& items = value.as<Value::List>();
  const bool suits = std::ranges::all_of(items, [&](const Value& item) {
    return suits_item(item, type) || (type.optional_items && item.is<None>());
  });
  if (!suits || (!type.list && items.empty())) return std::nullopt;
  return type.list ? value : items[0];
}

/// The argument of the same name; for a required parameter, else the first that has no other use.
std::optional<Value> take(const Schema& schema, const Parameter& parameter, Call& donor) {
  if (const Value* same = donor.find(parameter.name)) return coerce(*same, parameter.type);
  if (parameter.default_value) return std::nullopt;
  for (auto arg = donor.args.begin(); arg != donor.args.end(); ++arg) {
    if (schema.find(arg->name) != nullptr || arg->value.is<None>()) continue;
    if (auto value = coerce(arg->value, parameter.type)) {
      donor.args.erase(arg);
      return value;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Call> adapt(const Schema& schema, const Call& donor, Draw& draw) try {
  Call rest = donor;
  Call call;
  for (const Parameter& parameter : schema.parameters) {
    if (auto value = take(schema, parameter, rest)) call.args.push_back({parameter.name, *value});
  }
  for (const Parameter& parameter : schema.parameters) {
    if (call.find(parameter.name) != nullptr) continue;
    // Defaults alone may not do: `clamp` needs one of its bounds.
    if (parameter.default_value && (!donor.args.empty() || !draw.one_in(3))) continue;
    if (parameter.type.optional && draw.flag()) continue;
    call.args.push_back({parameter.name, guess_value(schema, parameter, call, draw)});
  }
  return bind_call(schema, call);
} catch (const InputError&) {
  return std::nullopt;
}

Call without_data(Call call, bool free_positions) {
  const bool beside_floats = std::ranges::any_of(
      call.tensors(), [](const TensorSpec* tensor) { return is_inexact(tensor->dtype); });
  const Value* sorter = call.find("sorter");
  const bool has_sorter = sorter != nullptr && sorter->is<TensorSpec>();
  for (Argument& arg : call.args) {
    // The call may be another operator's, so there is no schema to ask.
    const Role role = conventional_role({arg.name, {Type::Base::Tensor}});
    if (has_sorter && role == Role::Boundaries) continue;
    if (arg.name == "assume_unique") arg.value = false;
    for_each_of<TensorSpec>(arg.value, [&](TensorSpec& tensor) {
      const bool positions = is_integer(tensor.dtype) && role == Role::Index;
      if (positions ? !free_positions : is_integer(tensor.dtype) && beside_floats) return;
      tensor.values.reset();
      if (positions) tensor.range = kPositions;
      if (arg.name == "n") tensor.range = kDegrees;
    });
  }
  return call;
}

}  // namespace shardcheck
