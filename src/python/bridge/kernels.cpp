#include "python/bridge/kernels.h"

#include <fmt/format.h>
#include <nanobind/stl/vector.h>

#include "base/error.h"
#include "op/value.h"
#include "python/bridge/text.h"

namespace shardcheck {
namespace {

namespace nb = nanobind;

class PythonKernel : public Kernel {
 public:
  Status run(TensorList inputs, Tensors& outputs) final {
    const nb::gil_scoped_acquire gil;
    // A compiled callee never returns to the interpreter's loop, where Ctrl-C is noticed.
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    try {
      const nb::object result = nb::steal(call(inputs));
      if (!result.is_valid()) return reject_with(nb::python_error());
      collect(result, outputs);
      return kOk;
    } catch (const InputError& error) {
      return reject(error.what());
    } catch (nb::python_error& error) {
      // A kernel can return a tensor that PyTorch itself cannot read, such as one of negative size.
      return reject_with(std::move(error));
    }
  }

 private:
  /// A new reference, or null with Python's error set: a C++ throw would cost 5 µs more.
  virtual PyObject* call(TensorList inputs) = 0;
  virtual void collect(nb::handle result, Tensors& outputs) = 0;

  static Status reject_with(nb::python_error error) {
    if (!error.matches(PyExc_Exception)) throw std::move(error);
    return reject(describe(error));
  }
};

class FunctionKernel final : public PythonKernel {
 public:
  explicit FunctionKernel(nb::callable function) : function_(std::move(function)) {}

 private:
  PyObject* call(TensorList inputs) override {
    const nb::object list = nb::cast(Tensors(inputs.begin(), inputs.end()));
    return PyObject_CallOneArg(function_.ptr(), list.ptr());
  }

  void collect(nb::handle result, Tensors& outputs) override {
    for (const nb::handle output : result) outputs.push_back(nb::cast<Tensor>(output));
  }

  nb::callable function_;
};

void collect_torch_tensors(nb::handle result, Tensors& outputs) {
  if (is_torch_tensor(result)) {
    outputs.push_back(from_torch(result));
  } else if (nb::isinstance<nb::tuple>(result) || nb::isinstance<nb::list>(result)) {
    for (const nb::handle item : result) collect_torch_tensors(item, outputs);
  }
}

class TorchKernel final : public PythonKernel {
 public:
  TorchKernel(nb::callable function, const nb::list& args, const nb::dict& kwargs,
              std::vector<size_t> mutated, std::shared_ptr<TensorPool> pool)
      : function_(std::move(function)),
        positional_(args.size()),
        mutated_(std::move(mutated)),
        pool_(std::move(pool)) {
    for (const nb::handle value : args) add_argument(value);
    for (const auto& [name, value] : kwargs) add_argument(value);
    if (!kwargs.empty()) keywords_ = nb::tuple(kwargs.keys());
    lent_.resize(slots_.size());
  }

 private:
  /// Where a tensor goes: an argument, or an item of it.
  struct Slot {
    size_t argument;
    std::optional<size_t> item;
  };

  void add_argument(nb::handle value) {
    const size_t position = values_.size();
    if (nb::isinstance<TensorSpec>(value)) slots_.push_back({position});
    if (nb::isinstance<nb::list>(value)) {
      for (size_t item = 0; item < nb::len(value); ++item) {
        if (nb::isinstance<TensorSpec>(value[item])) slots_.push_back({position, item});
      }
    }
    values_.push_back(nb::borrow(value));
    stack_.push_back(value.ptr());
  }

  PyObject* call(TensorList inputs) override {
    if (inputs.size() != slots_.size()) {
      throw InputError(fmt::format("expected {} tensors, not {}", slots_.size(), inputs.size()));
    }
    for (size_t i = 0; i < slots_.size(); ++i) {
      lent_[i] = pool_->lend(i, inputs[i]);
      const auto& [argument, item] = slots_[i];
      if (item) {
        values_[argument][*item] = lent_[i];
      } else {
        stack_[argument] = lent_[i].ptr();
      }
    }
    return PyObject_Vectorcall(function_.ptr(), stack_.data(), positional_, keywords_.ptr());
  }

  void collect(nb::handle result, Tensors& outputs) override {
    collect_torch_tensors(result, outputs);
    for (const size_t input : mutated_) outputs.push_back(from_torch(lent_.at(input)));
  }

  nb::callable function_;
  /// The positional values and then the keywords' ones. `stack_` borrows them, or from `lent_`.
  std::vector<nb::object> values_;
  std::vector<PyObject*> stack_;
  size_t positional_;
  nb::object keywords_;

  std::vector<Slot> slots_;
  std::vector<nb::object> lent_;
  std::vector<size_t> mutated_;
  std::shared_ptr<TensorPool> pool_;
};

}  // namespace

std::shared_ptr<Kernel> function_kernel(nb::callable function) {
  return std::make_shared<FunctionKernel>(std::move(function));
}

MeshKernel mesh_kernel_of(nb::callable function) {
  return [function = std::move(function)](TensorList /*full*/, MeshRun& run) { function(&run); };
}

std::shared_ptr<Kernel> torch_kernel(nb::callable function, const nb::list& args,
                                     const nb::dict& kwargs, std::vector<size_t> mutated,
                                     std::shared_ptr<TensorPool> pool) {
  return std::make_shared<TorchKernel>(std::move(function), args, kwargs, std::move(mutated),
                                       std::move(pool));
}

}  // namespace shardcheck
