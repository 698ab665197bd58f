#include "report/json/writer.h"

#include <cmath>
#include <utility>

#include "report/json/node.h"

namespace shardcheck::json {

void Writer::add(std::string_view item) {
  const bool follows = std::exchange(follows_item_, true);
  if (follows) text_ += ',';
  if (indent_ > 0) {
    text_.append("\n").append(std::exchange(indent_, 0), ' ');
  } else if (follows) {
    text_ += ' ';
  }
  text_ += item;
}

void Writer::open(char bracket) {
  add({&bracket, 1});
  follows_item_ = false;
}

void Writer::close(char bracket) {
  text_ += bracket;
  follows_item_ = true;
}

Writer& Writer::key(std::string_view name) {
  write(name);
  text_ += ": ";
  follows_item_ = false;
  return *this;
}

void Writer::write(double real) {
  if (std::isnan(real)) return write(std::string_view("nan"));
  if (std::isinf(real)) return write(std::string_view(real > 0 ? "inf" : "-inf"));
  add(to_string(Value(real)));
}

void Writer::write(std::string_view text) { add(quote(text)); }

/// The dtype says that it is a float, so 1.0 can be the shorter 1.
void Writer::write_element(double real) {
  const bool whole = std::abs(real) < 1e15 && real == std::trunc(real);
  const bool negative_zero = real == 0 && std::signbit(real);
  whole && !negative_zero ? write(static_cast<int64_t>(real)) : write(real);
}

void Writer::write_values(const Tensor& tensor) {
  open('[');
  const auto cells = tensor.data<Cell>();
  for (size_t i = 0; i < cells.size(); i += tensor.lanes()) {
    if (is_complex(tensor.dtype())) {
      array(cells.subspan(i, 2), [&](Cell part) { write_element(part.real); });
    } else if (is_float(tensor.dtype())) {
      write_element(cells[i].real);
    } else if (tensor.dtype() == DType::Bool && cells[i].integer <= 1) {
      write(cells[i].integer == 1);
    } else {
      write(cells[i].integer);
    }
  }
  close(']');
}

void Writer::write_spec(const TensorSpec& spec) {
  object([&] {
    key("shape").write(spec.shape);
    key("dtype").write(spec.dtype);
    if (spec.range) key("range").write(std::vector{spec.range->low, spec.range->high});
    optional("also", spec.also);
    if (spec.values) key("values").write_values(*spec.values);
  });
}

void Writer::write(const Tensor& tensor) { write_spec(TensorSpec::fixed(tensor)); }

void Writer::write(const Value& value) {
  if (value.is<None>()) return write(None());
  if (value.is<bool>()) return write(value.as<bool>());
  if (value.is<int64_t>()) return write(value.as<int64_t>());
  if (value.is<double>()) return write(value.as<double>());
  if (value.is<std::string>()) return write(value.as<std::string>());
  if (value.is<DType>()) return write(value.as<DType>());
  if (value.is<TensorSpec>()) return write_spec(value.as<TensorSpec>());
  write(value.as<Value::List>());
}

void Writer::write(const Call& call) {
  object([&] {
    for (const Argument& arg : call.args) key(arg.name).write(arg.value);
  });
}

void Writer::write(const Notes& notes) {
  object([&] {
    for (const auto& [name, text] : notes) key(name).write(text);
  });
}

}  // namespace shardcheck::json
