#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "tensor/tensor.h"

namespace shardcheck {

/// Both ends are included.
struct Range {
  double low = 0;
  double high = 0;

  bool contains(double value) const { return value >= low && value <= high; }
  bool operator==(const Range&) const = default;
};

/// A tensor argument before it has values. `range` and `values` narrow its full value, never its
/// Partial shares.
struct TensorSpec {
  Shape shape;
  DType dtype = DType::Float32;
  std::optional<Range> range;
  std::optional<Tensor> values;
  /// Values that it may have beside those of `range`, as a label may be -100.
  std::vector<double> also;
  /// In elements, if it is not contiguous.
  std::optional<Shape> strides;

  /// Whether the full value may hold this element, as far as `range` and `also` say.
  bool allows(double value) const {
    return !range || range->contains(value) || std::ranges::count(also, value) > 0;
  }

  /// The tensor that has just these values.
  static TensorSpec fixed(const Tensor& tensor) {
    return {.shape = tensor.shape(), .dtype = tensor.dtype(), .values = tensor};
  }

  bool operator==(const TensorSpec&) const = default;
};

using None = std::monostate;

/// The value of one argument.
class Value {
 public:
  using List = std::vector<Value>;

  // NOLINTBEGIN(google-explicit-constructor): generators list their arguments as they are.
  Value() = default;
  Value(None) {}
  Value(bool flag) : state_(flag) {}
  template <std::integral T>
  Value(T integer) : state_(static_cast<int64_t>(integer)) {}
  Value(double real) : state_(real) {}
  Value(const char* text) : state_(std::string(text)) {}
  Value(std::string text) : state_(std::move(text)) {}
  Value(DType dtype) : state_(dtype) {}
  Value(TensorSpec tensor) : state_(std::move(tensor)) {}
  Value(List items) : state_(std::move(items)) {}
  Value(const Shape& sizes) : state_(List(sizes.begin(), sizes.end())) {}
  Value(const std::vector<int64_t>& integers) : state_(List(integers.begin(), integers.end())) {}
  // NOLINTEND(google-explicit-constructor)

  // Out of line: inlined into every call generator, they add half to the kernels' build time.
  Value(const Value& other);
  Value(Value&& other) noexcept;
  Value& operator=(const Value& other);
  Value& operator=(Value&& other) noexcept;
  ~Value();

  template <class T>
  bool is() const {
    return std::holds_alternative<T>(state_);
  }
  template <class T>
  const T& as() const {
    return std::get<T>(state_);
  }
  template <class T>
  T& as() {
    return std::get<T>(state_);
  }

  /// A bool, an integer or a float.
  bool is_number() const { return is<bool>() || is<int64_t>() || is<double>(); }
  double number() const;

  bool operator==(const Value& other) const;

 private:
  std::variant<None, bool, int64_t, double, std::string, DType, TensorSpec, List> state_;
};

/// Calls `visit` with `value`, or with each value in it if it is a list.
template <class V, class Visit>
void for_each_leaf(V& value, Visit&& visit) {
  if (!value.template is<Value::List>()) return static_cast<void>(visit(value));
  for (auto& item : value.template as<Value::List>()) for_each_leaf(item, visit);
}

/// As one would write it in Python; a tensor is "float32[4, 6]".
std::string to_string(const Value& value);

}  // namespace shardcheck
