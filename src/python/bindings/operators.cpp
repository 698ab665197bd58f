#include <nanobind/stl/function.h>
#include <nanobind/trampoline.h>

#include "base/error.h"
#include "kernels/builtin.h"
#include "kernels/conventional.h"
#include "op/registry.h"
#include "python/bindings/casters.h"
#include "python/bridge/kernels.h"
#include "python/bridge/text.h"
#include "python/bridge/witness.h"

namespace shardcheck {
namespace {

/// A `Distribution` that Python may keep.
struct OwnedDistribution {
  const Operator* op;
  Call call;
  Mesh mesh;
  Rule rule;
  Tensors results;
  std::shared_ptr<Kernel> kernel;
};

struct Rejected : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// An operator whose methods a Python subclass defines.
class PythonOperator final : public kernels::ConventionalOperator {
 public:
  NB_TRAMPOLINE(kernels::ConventionalOperator);

  explicit PythonOperator(Schema schema) : schema_(std::move(schema)) {}

  const Schema& schema() const override { return schema_; }

  std::shared_ptr<Kernel> bind(const Call& call) const override {
    const auto from_python = [&] { NB_OVERRIDE_PURE(bind, call); };
    return witnessed(from_python(), *this, call);
  }

  std::vector<Call> sample(const Sampling& sampling) const override {
    const InStage stage(Stage::Sampling);
    NB_OVERRIDE(sample, sampling);
  }

  MeshKernel distribute(const Distribution& given) const override {
    return witnessed([&] { return mesh_kernel(given); }, *this, given.call);
  }

  Trace trace(const Call& call, TensorList inputs, TensorList results) const override {
    const nb::gil_scoped_acquire gil;
    const auto traced =
        call_if_defined<Trace>("trace", call, Tensors(inputs.begin(), inputs.end()));
    return traced ? *traced : Operator::trace(call, inputs, results);
  }

  std::shared_ptr<const Operator> shadow(const std::shared_ptr<ShadowLog>& log) const override {
    const nb::gil_scoped_acquire gil;
    return call_if_defined<std::shared_ptr<Operator>>("shadow", log).value_or(nullptr);
  }

  std::vector<std::string> rewrites() const override {
    const auto builtin = builtin_twin();
    return builtin ? builtin->rewrites() : Operator::rewrites();
  }

  std::vector<Scheme> schemes(const Call& call) const override {
    const auto builtin = builtin_twin();
    return builtin ? builtin->schemes(call) : Operator::schemes(call);
  }

  bool specifies_values(const Call& call, size_t output) const override {
    NB_OVERRIDE(specifies_values, call, output);
  }

 private:
  bool defines(const char* method) const {
    return !nb::getattr(nb_trampoline.base(), method, nb::none()).is_none();
  }

  /// Nothing if the subclass lacks the method, or if that returns None.
  template <class Returned, class... Args>
  std::optional<Returned> call_if_defined(const char* method, Args... args) const {
    if (!defines(method)) return std::nullopt;
    const nb::object returned = nb_trampoline.base().attr(method)(std::move(args)...);
    return returned.is_none() ? std::nullopt : std::optional(nb::cast<Returned>(returned));
  }

  /// The built-in ATen operator of this name, whose rewrites wrap whatever kernel they are given.
  std::shared_ptr<const Operator> builtin_twin() const {
    const Registry& builtin = kernels::builtin_registry();
    const bool exists =
        name().starts_with("aten.") && std::ranges::binary_search(builtin.names(), name());
    return exists ? builtin.get(name()) : nullptr;
  }

  MeshKernel mesh_kernel(const Distribution& given) const {
    const nb::gil_scoped_acquire gil;
    if (!defines("distribute")) return distribute_natively(given);
    auto function = call_if_defined<nb::callable>(
        "distribute",
        OwnedDistribution{this, given.call, given.mesh, given.rule,
                          Tensors(given.results.begin(), given.results.end()), given.kernel});
    return function ? mesh_kernel_of(std::move(*function)) : distribute_natively(given);
  }

  MeshKernel distribute_natively(const Distribution& given) const {
    const auto builtin = given.rule.rewrite.empty() ? nullptr : builtin_twin();
    return builtin ? builtin->distribute(given) : Operator::distribute(given);
  }

  Schema schema_;
};

class PythonRegistry final : public Registry {
 public:
  using Make = std::function<std::shared_ptr<Operator>(const std::string&)>;
  using Aliased = std::function<std::vector<std::string>(const std::string&)>;

  PythonRegistry(std::vector<std::string> names, Make make, Aliased aliased)
      : names_(std::move(names)), make_(std::move(make)), aliased_(std::move(aliased)) {
    std::ranges::sort(names_);
  }

  const std::vector<std::string>& names() const override { return names_; }
  std::shared_ptr<const Operator> get(const std::string& name) const override {
    return make_(name);
  }
  std::vector<std::string> aliased(const std::string& pattern) const override {
    return aliased_ ? aliased_(pattern) : Registry::aliased(pattern);
  }

 private:
  std::vector<std::string> names_;
  Make make_;
  Aliased aliased_;
};

Tensors run_or_raise(Kernel& kernel, const Tensors& inputs) {
  Tensors outputs;
  const Status status = kernel.run(inputs, outputs);
  if (!status) throw Rejected(status.error());
  return outputs;
}

void bind_kernels(nb::module_& module) {
  nb::class_<TensorPool>(module, "TensorPool").def(nb::init<>());

  nb::class_<Kernel> kernel(module, "Kernel");
  const nb::exception<Rejected> rejected(module, "Rejected");
  kernel.def_static("of_function", function_kernel, "function"_a)
      .def_static("of_torch", torch_kernel, "function"_a, "args"_a, "kwargs"_a, "mutated"_a,
                  "pool"_a)
      .def("run", run_or_raise, "inputs"_a, "The outputs. Raises `Rejected`.");
}

void bind_mesh_runs(nb::module_& module) {
  nb::class_<Label>(module, "Label")
      .def(nb::init<std::optional<Layout>, Shape, DType, std::string>(), "layout"_a.none(),
           "shape"_a, "dtype"_a, "name"_a = "");

  const auto end_as = [](MeshRun::End end) {
    return [end](MeshRun& self, const nb::str& message) {
      self.end = end;
      self.message = text_of(message);
    };
  };
  nb::class_<MeshRun>(module, "MeshRun", "Valid during one run. Assign whole lists to its fields.")
      .def_ro("inputs", &MeshRun::inputs, nb::rv_policy::copy)
      .def_rw("outputs", &MeshRun::outputs, nb::rv_policy::copy)
      .def_rw("labels", &MeshRun::labels, nb::rv_policy::copy)
      .def("fail", end_as(MeshRun::End::Raised), "message"_a, "A rank raised, which refutes.")
      .def("decline", end_as(MeshRun::End::Declined), "message"_a, "The run shows nothing.");

  nb::class_<OwnedDistribution>(module, "Distribution")
      .def_ro("call", &OwnedDistribution::call, nb::rv_policy::copy)
      .def_ro("mesh", &OwnedDistribution::mesh)
      .def_ro("rule", &OwnedDistribution::rule)
      .def_ro("results", &OwnedDistribution::results, nb::rv_policy::copy)
      .def(
          "localize",
          [](const OwnedDistribution& self, int rank) {
            return self.op->localize({self.call, self.mesh, self.rule, self.results, self.kernel},
                                     rank);
          },
          "rank"_a, "The call with local sizes, or None if it is the full call.");
}

}  // namespace

void bind_operators(nb::module_& module) {
  bind_kernels(module);
  bind_mesh_runs(module);

  nb::class_<Operator, PythonOperator>(
      module, "Operator",
      "A subclass defines `bind`. If it has `distribute(distribution)`, that returns None or a\n"
      "function of a `MeshRun`, which runs all ranks at once.\n"
      "`trace(call, inputs)` and `shadow(log)` are optional too, and may return None.")
      .def(nb::init<Schema>(), "schema"_a)
      .def_prop_ro("schema", &Operator::schema)
      .def_prop_ro("name", &Operator::name)
      .def("bind", &Operator::bind, "call"_a)
      .def("sample", &Operator::sample, "sampling"_a)
      .def("specifies_values", &Operator::specifies_values, "call"_a, "output"_a);

  nb::class_<Registry>(module, "Registry")
      .def_static(
          "of",
          [](std::vector<std::string> names, PythonRegistry::Make make,
             PythonRegistry::Aliased aliased) -> std::shared_ptr<Registry> {
            return std::make_shared<PythonRegistry>(std::move(names), std::move(make),
                                                    std::move(aliased));
          },
          "names"_a, "make"_a, "aliased"_a = nb::none())
      .def("match", &Registry::match, "pattern"_a)
      .def(
          "get",
          [](const Registry& self, const std::string& name) {
            if (!std::ranges::binary_search(self.names(), name)) {
              throw InputError("unknown operator '" + name + "'");
            }
            return self.get(name);
          },
          "name"_a)
      .def("resolve", &Registry::resolve, "pattern"_a, "given"_a);
}

}  // namespace shardcheck
