#include "python/bridge/torch_tensors.h"

#include <string>

#include "base/error.h"
#include "python/bridge/dlpack.h"
#include "python/bridge/text.h"

namespace shardcheck {
namespace {

namespace nb = nanobind;

/// `DLPackExchangeAPI` of DLPack 1.x, with a type for the one function that is used.
struct ExchangeApi {
  uint32_t major;
  uint32_t minor;
  void* previous;
  void* allocate;
  void* export_managed;
  void* import_managed;
  int (*view)(void* object, ArrayView* out);
};

/// What is used of `torch`. The references are never dropped, as the interpreter may be gone first.
struct Torch {
  nb::handle module;
  PyTypeObject* tensor_type;
  nb::handle is_neg;
  const ExchangeApi* exchange;
};

Torch import_torch() {
  nb::object module = nb::module_::import_("torch");
  nb::object type = module.attr("Tensor");
  const nb::object capsule = type.attr("__dlpack_c_exchange_api__");
  const auto* exchange =
      static_cast<const ExchangeApi*>(PyCapsule_GetPointer(capsule.ptr(), "dlpack_exchange_api"));
  if (exchange == nullptr) throw nb::python_error();
  if (exchange->major != 1) throw InputError("this PyTorch speaks a later DLPack than 1.x");
  return {.module = module.release(),
          .tensor_type = reinterpret_cast<PyTypeObject*>(type.ptr()),
          .is_neg = nb::getattr(type, "is_neg").release(),
          .exchange = exchange};
}

const Torch& torch() {
  // An import lets other threads run, so a guarded static could deadlock with the GIL.
  static Torch imported;
  if (imported.exchange == nullptr) imported = import_torch();
  return imported;
}

ArrayView view_of(nb::handle tensor) {
  ArrayView view;
  if (torch().exchange->view(tensor.ptr(), &view) == 0) return view;
  const nb::python_error error;
  const std::string message = text_of(error.value());
  throw InputError("only dense CPU tensors are supported: " +
                   message.substr(0, message.find('\n')));
}

/// Whether the memory alone does not give the values: PyTorch keeps conjugation and negation as
/// flags, and all-zero tensors without memory.
bool is_lazy(nb::handle tensor, const ArrayView& view) {
  return view.data == nullptr ||
         view.dtype.code == static_cast<uint8_t>(nb::dlpack::dtype_code::Complex) ||
         torch().is_neg(tensor).is(Py_True);
}

/// Whether a kernel has left a lent tensor as it was made: `resize_`, `t_` and `set_` do not.
bool is_intact(const ArrayView& view, const void* data, const Tensor& like) {
  if (view.data != data || view.byte_offset != 0 || view.ndim != like.ndim() ||
      view.dtype != to_dlpack(like.dtype())) {
    return false;
  }
  int64_t stride = 1;
  for (int dim = view.ndim - 1; dim >= 0; --dim) {
    if (view.shape[dim] != like.size(dim) || view.strides[dim] != stride) return false;
    stride *= std::max<int64_t>(view.shape[dim], 1);
  }
  return true;
}

}  // namespace

bool is_torch_tensor(nb::handle object) {
  return PyObject_TypeCheck(object.ptr(), torch().tensor_type) != 0;
}

nb::object to_torch(const Tensor& tensor) {
  nb::list sizes;
  for (const int64_t size : tensor.shape()) sizes.append(size);
  const nb::handle module = torch().module;
  const nb::object dtype = module.attr(std::string(to_string(tensor.dtype())).c_str());
  nb::object made =
      module.attr("empty")(sizes, nb::arg("dtype") = dtype, nb::arg("device") = "cpu");
  write_elements(tensor, view_of(made).data);
  return made;
}

Tensor from_torch(nb::handle tensor) {
  if (!is_torch_tensor(tensor)) throw nb::type_error("expected a torch.Tensor");
  const ArrayView view = view_of(tensor);
  if (!is_lazy(tensor, view)) return read_array(view);
  const nb::object plain = tensor.attr("clone")();
  return read_array(view_of(plain));
}

size_t TensorPool::Hash::operator()(const Key& key) const {
  size_t hash = key.position * 16 + static_cast<size_t>(key.dtype);
  for (const int64_t size : key.shape) hash = hash * 1'000'003 + size;
  return hash;
}

nb::object TensorPool::lend(size_t position, const Tensor& tensor) {
  const Key key{position, tensor.dtype(), tensor.shape()};
  if (const auto found = entries_.find(key); found != entries_.end()) {
    const Entry& entry = found->second;
    if (is_intact(view_of(entry.tensor), entry.data, tensor)) {
      write_elements(tensor, entry.data);
      return entry.tensor;
    }
  }
  // An open operator meets ever new shapes. A tensor's header is about as large as 64 cells.
  cells_ += tensor.cell_count() + 64;
  if (cells_ > kMaxElements / 4) {
    entries_.clear();
    cells_ = 0;
  }
  nb::object made = to_torch(tensor);
  entries_.insert_or_assign(key, Entry{made, view_of(made).data});
  return made;
}

}  // namespace shardcheck
