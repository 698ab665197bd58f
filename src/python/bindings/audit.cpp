#include "python/bindings/audit.h"

#include <nanobind/stl/function.h>

#include "cli/jobs/audit.h"
#include "python/bindings/casters.h"
#include "python/bindings/mesh_function.h"
#include "python/bridge/text.h"

namespace shardcheck {
namespace {

using audit::Answer;
using audit::Context;
using audit::Placed;
using audit::Source;

/// A subject whose methods are those of a Python object.
class PythonSubject final : public audit::Subject {
 public:
  explicit PythonSubject(nb::object subject)
      : subject_(std::move(subject)),
        source_(call<Source>("source")),
        composite_(call<bool>("composite")),
        stock_digest_(call<std::string>("stock_digest")) {}

  Source source() const override { return source_; }
  bool composite() const override { return composite_; }
  std::string stock_digest() const override { return stock_digest_; }
  bool is_natural(const Call& bound) override { return call<bool>("is_natural", bound); }

  std::vector<Rule> table(const Call& bound) override {
    return call<std::vector<Rule>>("table", bound);
  }
  Answer ask(const Placed& placed) override { return call<Answer>("ask", placed); }
  std::vector<std::shared_ptr<Kernel>> local_kernels(const Placed& placed) override {
    return call<std::vector<std::shared_ptr<Kernel>>>("local_kernels", placed);
  }
  bool confuses(const Placed& placed, const Call& other) override {
    return call<bool>("confuses", placed, other);
  }

  std::unique_ptr<MeshKernel> dispatch(const Placed& placed, const Context& context,
                                       audit::Ranks ranks) override {
    return std::make_unique<FunctionMeshKernel>(
        call<MeshFunction>("dispatch", placed, context, ranks == audit::Ranks::Processes));
  }

  std::string script(const Counterexample& example, const Context& context) override {
    return call<std::string>("script", Placed{example.call, example.mesh, example.rule.inputs},
                             example.rule, example.locals, example.output, context);
  }

 private:
  template <class Returned, class... Args>
  Returned call(const char* method, const Args&... args) const {
    return nb::cast<Returned>(subject_.attr(method)(nb::cast(args, nb::rv_policy::copy)...));
  }

  nb::object subject_;
  Source source_;
  bool composite_;
  std::string stock_digest_;
};

}  // namespace

JobKinds dtensor_job_kinds() {
  return audit_job_kinds([](const std::string& name) {
    const nb::object module = nb::module_::import_("shardcheck.dtensor.subject");
    return std::make_unique<PythonSubject>(module.attr("DTensorSubject")(name));
  });
}

void bind_audit(nb::module_& module) {
  nb::enum_<Source>(module, "RuleSource")
      .value("none", Source::None)
      .value("table", Source::Table)
      .value("function", Source::Function)
      .value("decomposition", Source::Decomposition)
      .value("handler", Source::Handler)
      .value("ignored", Source::Ignored);

  nb::class_<Placed>(module, "Placed")
      .def(nb::init<Call, Mesh, audit::Inputs>(), "call"_a, "mesh"_a, "inputs"_a)
      .def_ro("call", &Placed::call)
      .def_ro("mesh", &Placed::mesh)
      .def_ro("inputs", &Placed::inputs);

  nb::class_<Context>(module, "Context")
      .def_ro("inference_mode", &Context::inference_mode)
      .def_ro("after", &Context::after)
      .def_ro("gathers", &Context::gathers)
      .def_ro("shadow", &Context::shadow);

  const auto because = [](Answer::Kind kind) {
    return [kind](const nb::str& message) {
      return Answer{.kind = kind, .message = text_of(message)};
    };
  };
  nb::class_<Answer>(module, "Answer")
      .def("claims", &Answer::claims, "inputs"_a)
      .def_static(
          "applying",
          [](Rule rule, bool rewrites_arguments) {
            return Answer{Answer::Kind::Rule, std::move(rule), rewrites_arguments};
          },
          "rule"_a, "rewrites_arguments"_a)
      .def_static("opaque", [] { return Answer{Answer::Kind::Opaque}; })
      .def_static("refused", because(Answer::Kind::Refused), "message"_a)
      .def_static("broken", because(Answer::Kind::Broken), "message"_a);
}

}  // namespace shardcheck
