#include "op/value.h"

#include <fmt/format.h>

#include <cmath>

#include "base/text.h"

namespace shardcheck {

Value::Value(const Value& other) = default;
Value::Value(Value&& other) noexcept = default;
Value& Value::operator=(const Value& other) = default;
Value& Value::operator=(Value&& other) noexcept = default;
Value::~Value() = default;

double Value::number() const {
  if (is<bool>()) return as<bool>() ? 1 : 0;
  return is<int64_t>() ? static_cast<double>(as<int64_t>()) : as<double>();
}

bool Value::operator==(const Value& other) const {
  const auto is_nan = [](const Value& v) { return v.is<double>() && std::isnan(v.as<double>()); };
  return state_ == other.state_ || (is_nan(*this) && is_nan(other));
}

std::string to_string(const Value& value) {
  if (value.is<None>()) return "None";
  if (value.is<bool>()) return value.as<bool>() ? "True" : "False";
  if (value.is<int64_t>()) return std::to_string(value.as<int64_t>());
  if (value.is<double>()) {
    const std::string text = fmt::format("{}", value.as<double>());
    return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
  }
  if (value.is<std::string>()) return "'" + value.as<std::string>() + "'";
  if (value.is<DType>()) return std::string(to_string(value.as<DType>()));
  if (value.is<TensorSpec>()) {
    const auto& tensor = value.as<TensorSpec>();
    return std::string(to_string(tensor.dtype)) + to_string(tensor.shape);
  }
  const auto format = [](const Value& item) { return to_string(item); };
  return "[" + join(value.as<Value::List>(), ", ", format) + "]";
}

}  // namespace shardcheck
