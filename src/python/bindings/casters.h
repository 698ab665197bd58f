#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "mesh/mesh.h"
#include "op/call.h"

// Every file of bindings includes this. In Python a call is a dict, a value is a plain object, and
// shapes, layouts and meshes are tuples.

namespace shardcheck {

namespace nb = nanobind;
using nb::literals::operator""_a;

nb::object to_python(const Value& value);
nb::object to_python(const Call& call);
nb::object to_python(const Mesh& mesh);

/// Each is false if `object` is of another type.
bool from_python(nb::handle object, Value& value);
bool from_python(nb::handle object, Call& call);
bool from_python(nb::handle object, Mesh& mesh);

template <class T, int Capacity>
nb::object to_python(const InlineVector<T, Capacity>& items) {
  return nb::tuple(nb::cast(std::vector<T>(items.begin(), items.end())));
}

template <class T, int Capacity>
bool from_python(nb::handle object, InlineVector<T, Capacity>& result) {
  std::vector<T> items;
  if (!nb::try_cast(object, items) || items.size() > Capacity) return false;
  result = InlineVector<T, Capacity>(std::span<const T>(items));
  return true;
}

}  // namespace shardcheck

namespace nanobind::detail {

template <class T>
struct python_name;
template <>
struct python_name<shardcheck::Value> {
  static constexpr auto kText = const_name("shardcheck.values.Value");
};
template <>
struct python_name<shardcheck::Call> {
  static constexpr auto kText = const_name("shardcheck.values.Call");
};
template <class T, int Capacity>
struct python_name<shardcheck::InlineVector<T, Capacity>> {
  static constexpr auto kText = io_name("collections.abc.Sequence[", "tuple[") +
                                make_caster<T>::Name + io_name("]", ", ...]");
};
template <>
struct python_name<shardcheck::Mesh> : python_name<shardcheck::Shape> {};

template <class T>
struct type_caster<T, decltype(python_name<T>::kText, int())> {
  NB_TYPE_CASTER(T, python_name<T>::kText)

  bool from_python(handle source, uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    try {
      return shardcheck::from_python(source, value);
    } catch (const std::exception&) {
      return false;
    }
  }

  static handle from_cpp(const T& source, rv_policy /*policy*/,
                         cleanup_list* /*cleanup*/) noexcept {
    try {
      return shardcheck::to_python(source).release();
    } catch (const std::exception&) {
      return {};
    }
  }
};

}  // namespace nanobind::detail
