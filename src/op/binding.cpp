#include "op/binding.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "base/text.h"

namespace shardcheck {
namespace {

using Base = Type::Base;

/// JSON has no NaN or infinity, so files spell them as text.
std::optional<Value> as_number(const Value& value) {
  if (value.is_number()) return value;
  if (!value.is<std::string>()) return std::nullopt;
  const auto number = parse_number(value.as<std::string>());
  if (!number || std::isfinite(*number)) return std::nullopt;
  return *number;
}

std::optional<Value> as_integer(const Value& value) {
  if (value.is<int64_t>()) return value;
  if (!value.is<double>()) return std::nullopt;
  const int64_t integer = truncate_to_integer(value.as<double>());
  if (static_cast<double>(integer) != value.as<double>()) return std::nullopt;
  return integer;
}

std::optional<Value> as_dtype(const Value& value) {
  if (value.is<DType>()) return value;
  if (value.is<std::string>()) return parse_dtype(value.as<std::string>());
  return std::nullopt;
}

std::optional<Value> convert_item(const Value& value, Base base) {
  switch (base) {
    case Base::Tensor:
      return value.is<TensorSpec>() ? value : as_number(value);
    case Base::Scalar:
      return as_number(value);
    case Base::Int:
      return as_integer(value);
    case Base::Float:
      if (const auto number = as_number(value)) return number->number();
      return std::nullopt;
    case Base::Bool:
      if (!value.is_number() || (value.number() != 0 && value.number() != 1)) return std::nullopt;
      return value.number() == 1;
    case Base::String:
      return value.is<std::string>() ? std::optional(value) : std::nullopt;
    case Base::DType:
      return as_dtype(value);
    case Base::Other:
      break;
  }
  return value;
}

std::optional<Value> convert(const Value& value, const Type& type) {
  if (type.base == Base::Other || (type.optional && value.is<None>())) return value;
  if (!type.list) return convert_item(value, type.base);
  if (!value.is<Value::List>()) {
    const auto item = convert_item(value, type.base);
    if (!item || type.base == Base::Tensor) return std::nullopt;
    return Value::List(std::max(type.length, 1), *item);
  }
  Value::List items;
  for (const Value& item : value.as<Value::List>()) {
    auto converted = type.optional_items && item.is<None>() ? item : convert_item(item, type.base);
    if (!converted) return std::nullopt;
    items.push_back(std::move(*converted));
  }
  return items;
}

Value typed(const Value& value, const Parameter& parameter) {
  if (auto converted = convert(value, parameter.type)) return std::move(*converted);
  throw InputError(fmt::format("argument '{}' must be {}{}, not {}", parameter.name,
                               parameter.type.list ? "a list of " : "of type ", parameter.type.name,
                               to_string(value)));
}

/// A printed schema gives a default dtype as its number in c10's ScalarType.
Value dtype_numbered(int64_t code) {
  constexpr std::array kDTypes = {DType::UInt8, DType::Int8,    DType::Int16,   DType::Int32,
                                  DType::Int64, DType::Float16, DType::Float32, DType::Float64};
  return code >= 0 && code < std::ssize(kDTypes) ? Value(kDTypes[code]) : Value();
}

std::optional<Value> default_of(const Parameter& parameter) {
  if (!parameter.default_value) {
    return parameter.type.optional ? std::optional(Value()) : std::nullopt;
  }
  const Value& value = *parameter.default_value;
  if (parameter.type.base == Base::DType && value.is<int64_t>()) {
    return dtype_numbered(value.as<int64_t>());
  }
  return convert(value, parameter.type).value_or(value);
}

void require_known(const Schema& schema, const std::string& name) {
  if (schema.find(name) != nullptr) return;
  std::vector<std::string> names;
  names.reserve(schema.parameters.size());
  for (const Parameter& parameter : schema.parameters) names.push_back(parameter.name);
  throw InputError(fmt::format("{} has no argument '{}' (it takes {}){}", schema.name, name,
                               join(names, ", "), suggestion(name, names)));
}

}  // namespace

Call bind_call(const Schema& schema, const Call& given) {
  for (const Argument& arg : given.args) require_known(schema, arg.name);
  Call call;
  call.args.reserve(schema.parameters.size());
  for (const Parameter& parameter : schema.parameters) {
    const Value* value = given.find(parameter.name);
    auto bound = value != nullptr ? typed(*value, parameter) : default_of(parameter);
    if (!bound) {
      throw InputError(fmt::format("{} needs the argument '{}'", schema.name, parameter.name));
    }
    call.args.push_back({parameter.name, std::move(*bound)});
  }
  return call;
}

Call bind_positional(const Schema& schema, Value::List values) {
  Call given;
  for (size_t i = 0; i < values.size(); ++i) {
    given.args.push_back({schema.parameters.at(i).name, std::move(values[i])});
  }
  return bind_call(schema, given);
}

Call abridge(const Schema& schema, const Call& call) {
  Call brief;
  for (size_t i = 0; i < call.args.size(); ++i) {
    const Parameter& parameter = schema.parameters.at(i);
    if (!parameter.default_value || default_of(parameter) != call.args[i].value) {
      brief.args.push_back(call.args[i]);
    }
  }
  return brief;
}

}  // namespace shardcheck
