#include <nanobind/operators.h>
#include <nanobind/stl/pair.h>

#include "base/error.h"
#include "python/bindings/casters.h"
#include "python/bridge/dlpack.h"
#include "python/bridge/torch_tensors.h"

namespace shardcheck {
namespace {

using Bounds = std::optional<std::pair<double, double>>;

std::optional<Range> range_of(const Bounds& bounds) {
  return bounds ? std::optional(Range{bounds->first, bounds->second}) : std::nullopt;
}

template <class T>
bool take(nb::handle object, Value& value) {
  T item;
  if (!nb::try_cast(object, item, /*convert=*/false)) return false;
  value = std::move(item);
  return true;
}

Shape checked(const Shape& shape) {
  if (is_valid_shape(Ints(shape.begin(), shape.end()))) return shape;
  throw InputError("the shape " + to_string(shape) + " has a negative size or over " +
                   std::to_string(kMaxElements) + " elements");
}

Tensor from_array(const nb::ndarray<nb::ro>& array) {
  // NOLINTBEGIN(cppcoreguidelines-pro-type-const-cast): DLPack's struct has no const.
  return read_array({.data = const_cast<void*>(array.data()),
                     .device = {array.device_type(), array.device_id()},
                     .ndim = static_cast<int32_t>(array.ndim()),
                     .dtype = array.dtype(),
                     .shape = const_cast<int64_t*>(array.shape_ptr()),
                     .strides = const_cast<int64_t*>(array.stride_ptr())});
  // NOLINTEND(cppcoreguidelines-pro-type-const-cast)
}

nb::ndarray<nb::array_api> to_array(const Tensor& tensor) {
  // XLA takes a buffer without a copy only if it is aligned so.
  static constexpr std::align_val_t kAlignment{64};
  void* data = ::operator new(tensor.numel() * item_size(tensor.dtype()), kAlignment);
  const nb::capsule owner(data,
                          [](void* memory) noexcept { ::operator delete(memory, kAlignment); });
  write_elements(tensor, data);
  const std::vector<size_t> sizes(tensor.shape().begin(), tensor.shape().end());
  return {data,
          sizes.size(),
          sizes.data(),
          owner,
          nullptr,
          to_dlpack(tensor.dtype()),
          nb::device::cpu::value};
}

void bind_dtype(nb::module_& module) {
  nb::enum_<DType> dtypes(module, "DType");
  for (int code = 0; code <= static_cast<int>(DType::Complex128); ++code) {
    const auto dtype = static_cast<DType>(code);
    dtypes.value(std::string(to_string(dtype)).c_str(), dtype);
  }
  module.def("parse_dtype", parse_dtype, "name"_a, "Also takes 'torch.float32' and 'half'.");
}

void bind_tensor(nb::module_& module) {
  nb::class_<Tensor>(module, "Tensor", "The engine's dense tensor. Every conversion copies.")
      .def_static(
          "of",
          [](DType dtype, const Shape& shape, const std::vector<double>& values) {
            return Tensor::of(dtype, checked(shape), values);
          },
          "dtype"_a, "shape"_a, "values"_a)
      .def_static("from_array", from_array, "array"_a,
                  nb::sig("def from_array(array: object) -> Tensor"))
      .def_static("from_torch", from_torch, "tensor"_a)
      .def("to_array", to_array, nb::sig("def to_array(self) -> typing.Any"),
           "An object for any library's `from_dlpack`.")
      .def("to_torch", to_torch, nb::sig("def to_torch(self) -> typing.Any"))
      .def_prop_ro("dtype", &Tensor::dtype)
      .def_prop_ro("shape", &Tensor::shape)
      .def(nb::self == nb::self, nb::sig("def __eq__(self, other: object, /) -> bool"))
      .def("__repr__",
           [](const Tensor& self) { return "Tensor " + to_string(TensorSpec::fixed(self)); });
}

void bind_tensor_spec(nb::module_& module) {
  nb::class_<TensorSpec>(module, "TensorSpec", "A tensor argument before it has values.")
      .def(
          "__init__",
          [](TensorSpec* self, const Shape& shape, DType dtype, const Bounds& range,
             std::vector<double> also) {
            new (self) TensorSpec{.shape = checked(shape),
                                  .dtype = dtype,
                                  .range = range_of(range),
                                  .also = std::move(also)};
          },
          "shape"_a, "dtype"_a, "range"_a = nb::none(), "also"_a = nb::tuple())
      .def_static(
          "unchecked",
          [](const Shape& shape, DType dtype, const Bounds& range) {
            return TensorSpec{shape, dtype, range_of(range)};
          },
          "shape"_a, "dtype"_a, "range"_a = nb::none(),
          "For a trace, whose tensors may be past the engine's limit.")
      .def_static("fixed", TensorSpec::fixed, "values"_a)
      .def_ro("shape", &TensorSpec::shape)
      .def_ro("dtype", &TensorSpec::dtype)
      .def_prop_ro("range",
                   [](const TensorSpec& self) {
                     return self.range ? Bounds({self.range->low, self.range->high}) : Bounds();
                   })
      .def_ro("values", &TensorSpec::values)
      .def(nb::self == nb::self, nb::sig("def __eq__(self, other: object, /) -> bool"))
      .def("__repr__", [](const TensorSpec& self) { return to_string(self); });
}

}  // namespace

nb::object to_python(const Value& value) {
  if (value.is<bool>()) return nb::bool_(value.as<bool>());
  if (value.is<int64_t>()) return nb::int_(value.as<int64_t>());
  if (value.is<double>()) return nb::float_(value.as<double>());
  if (value.is<std::string>()) return nb::cast(value.as<std::string>());
  if (value.is<DType>()) return nb::cast(value.as<DType>());
  if (value.is<TensorSpec>()) return nb::cast(value.as<TensorSpec>());
  if (value.is<Value::List>()) return nb::cast(value.as<Value::List>());
  return nb::none();
}

nb::object to_python(const Call& call) {
  nb::dict args;
  for (const auto& [name, value] : call.args) args[name.c_str()] = to_python(value);
  return args;
}

nb::object to_python(const Mesh& mesh) { return to_python(Shape(mesh.sizes())); }

bool from_python(nb::handle object, Value& value) {
  if (object.is_none()) {
    value = None{};
    return true;
  }
  if (nb::isinstance<nb::list>(object) || nb::isinstance<nb::tuple>(object)) {
    return take<Value::List>(object, value);
  }
  return take<TensorSpec>(object, value) || take<bool>(object, value) ||
         take<int64_t>(object, value) || take<double>(object, value) ||
         take<std::string>(object, value) || take<DType>(object, value);
}

bool from_python(nb::handle object, Call& call) {
  if (!nb::isinstance<nb::dict>(object)) return false;
  call.args.clear();
  for (const auto& [name, value] : nb::borrow<nb::dict>(object)) {
    Argument& arg = call.args.emplace_back();
    if (!nb::try_cast(name, arg.name) || !from_python(value, arg.value)) return false;
  }
  return true;
}

bool from_python(nb::handle object, Mesh& mesh) {
  std::vector<int64_t> sizes;
  if (!nb::try_cast(object, sizes)) return false;
  mesh = Mesh(sizes);
  return true;
}

void bind_values(nb::module_& module) {
  bind_dtype(module);
  bind_tensor(module);
  bind_tensor_spec(module);
}

}  // namespace shardcheck
