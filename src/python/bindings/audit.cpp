#include "python/bindings/audit.h"

#include <nanobind/stl/function.h>

#include "cli/jobs/audit.h"
#include "python/bindings/casters.h"
#include "python/bridge/kernels.h"
#include "python/bridge/text.h"

namespace shardcheck {
namespace {

using audit::Abilities;
using audit::Answer;
using audit::Context;

/// A system whose methods are those of a Python object.
class PythonSystem final : public audit::System {
 public:
  explicit PythonSystem(nb::object system)
      : system_(std::move(system)), abilities_(call<Abilities>("abilities")) {}

  const Abilities& abilities() const override { return abilities_; }
  bool takes_as_written(const Call& bound) override {
    return has("takes_as_written") ? call<bool>("takes_as_written", bound)
                                   : System::takes_as_written(bound);
  }

  std::vector<Rule> table(const Call& bound) override {
    return has("table") ? call<std::vector<Rule>>("table", bound) : System::table(bound);
  }
  Answer ask(const Case& placed) override {
    return has("ask") ? call<Answer>("ask", placed) : System::ask(placed);
  }
  std::vector<std::shared_ptr<Kernel>> local_kernels(const Case& placed) override {
    return call<std::vector<std::shared_ptr<Kernel>>>("local_kernels", placed);
  }
  bool shares_cache_key(const Case& placed, const Call& other) override {
    return has("shares_cache_key") && call<bool>("shares_cache_key", placed, other);
  }

  MeshKernel dispatch(const Case& placed, const Context& context, audit::Ranks ranks) override {
    return mesh_kernel_of(
        call<nb::callable>("dispatch", placed, context, ranks == audit::Ranks::Processes));
  }

  std::string script(const Counterexample& example, const Context& context) override {
    return call<std::string>("script", Case{example.call, example.mesh, example.rule.inputs},
                             example.rule, example.locals, example.output, context);
  }

 private:
  bool has(const char* method) const { return nb::hasattr(system_, method); }

  template <class Returned, class... Args>
  Returned call(const char* method, const Args&... args) const {
    return nb::cast<Returned>(system_.attr(method)(nb::cast(args, nb::rv_policy::copy)...));
  }

  nb::object system_;
  Abilities abilities_;
};

}  // namespace

JobKinds dtensor_job_kinds() {
  return audit_job_kinds([](const std::string& name) {
    const nb::object module = nb::module_::import_("shardcheck.dtensor.system");
    return std::make_unique<PythonSystem>(module.attr("DTensorSystem")(name));
  });
}

void bind_audit(nb::module_& module) {
  nb::enum_<Abilities::Rules>(module, "RuleAccess")
      .value("hidden", Abilities::Rules::Hidden)
      .value("listed", Abilities::Rules::Listed)
      .value("computed", Abilities::Rules::Computed)
      .value("derived", Abilities::Rules::Derived);

  nb::class_<audit::Prices>(module, "Prices")
      .def(nb::init<double, double, double, double, double>(), nb::kw_only(), "query"_a,
           "query_per_input"_a, "axis_factor"_a, "dispatch"_a, "trial"_a);

  nb::class_<Abilities>(module, "Abilities")
      .def(nb::init<std::string, Abilities::Rules, audit::Prices, std::string, std::string>(),
           nb::kw_only(), "obstacle"_a, "rules"_a, "prices"_a, "mode"_a, "digest"_a);

  nb::class_<Context>(module, "Context")
      .def_ro("mode", &Context::mode)
      .def_prop_ro("calls_before",
                   [](const Context& self) {
                     std::vector<Call> calls(self.program.before.size());
                     std::ranges::transform(self.program.before, calls.begin(), &Trace::Step::call);
                     return calls;
                   })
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
