#include "python/bindings/audit.h"

#include <nanobind/stl/function.h>

#include "cli/jobs/audit.h"
#include "python/bindings/casters.h"
#include "python/bridge/kernels.h"
#include "python/bridge/text.h"

namespace shardcheck {
namespace {

using audit::Abilities;
using audit::Account;
using audit::Answer;
using audit::Context;
using audit::Offer;

/// Of the finite differences in the wrong output; 0 if there is none.
double largest_error(const Counterexample& example) {
  if (example.reason != Reason::Values) return 0;
  const Tensor& actual = example.actual[example.output].value();
  double largest = 0;
  for (int64_t cell = 0; cell < actual.cell_count(); ++cell) {
    const double error = std::abs(actual.at(cell) - example.expected[example.output].at(cell));
    if (std::isfinite(error)) largest = std::max(largest, error);
  }
  return largest;
}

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
  bool is_defined(const Call& bound) override {
    return has("is_defined") ? call<bool>("is_defined", bound) : System::is_defined(bound);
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

  std::optional<std::vector<Offer>> steps(const Case& placed) override {
    return has("steps") ? call<std::optional<std::vector<Offer>>>("steps", placed)
                        : System::steps(placed);
  }
  void check_steps(const Call& bound, const std::vector<Program::Step>& given) override {
    call<nb::object>("check_steps", bound, given);
  }
  std::shared_ptr<Kernel> reference(const Call& bound, const Context& context) override {
    return call<std::shared_ptr<Kernel>>("reference", bound, context);
  }

  Account account_of(const Counterexample& example, const Context& context) override {
    return call<Account>("account_of", Case{example.call, example.mesh, example.rule.inputs},
                         example.rule, example.locals, example.output, context,
                         largest_error(example), example.reason == Reason::Error);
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

void bind_programs(nb::module_& module) {
  module.attr("ALL_THAT_IS_SEEN") = kAllThatIsSeen;
  nb::class_<Program::Step>(module, "ProgramStep")
      .def(nb::init<std::string, int>(), "name"_a, "tensor"_a = 0)
      .def_ro("name", &Program::Step::name)
      .def_ro("tensor", &Program::Step::tensor);

  nb::class_<Program>(module, "Program")
      .def(nb::init<std::optional<Call>, std::vector<Program::Step>, std::string>(), nb::kw_only(),
           "earlier"_a = nb::none(), "steps"_a = nb::tuple(), "shows"_a = "")
      .def_ro("earlier", &Program::earlier, nb::rv_policy::copy)
      .def_ro("steps", &Program::steps, nb::rv_policy::copy)
      .def_ro("shows", &Program::shows);

  nb::enum_<Offer::Stage>(module, "StepStage")
      .value("setting", Offer::Stage::Setting)
      .value("before", Offer::Stage::Before)
      .value("after", Offer::Stage::After)
      .value("ending", Offer::Stage::Ending);
  nb::class_<Offer>(module, "Offer")
      .def(nb::init<Program::Step, Offer::Stage>(), "step"_a, "stage"_a)
      .def_ro("step", &Offer::step);

  nb::enum_<Context::Part>(module, "Part")
      .value("whole", Context::Part::Whole)
      .value("without_call", Context::Part::WithoutCall)
      .value("on_copies", Context::Part::OnCopies);

  nb::enum_<FaultClass>(module, "FaultClass")
      .value("gradient", FaultClass::Gradient)
      .value("lost_write", FaultClass::LostWrite)
      .value("shapes", FaultClass::Shapes)
      .value("non_finite", FaultClass::NonFinite);
  using Lines = std::vector<std::string>;
  nb::class_<Account>(module, "Account")
      .def(nb::init<std::string, std::string, int, Lines, std::optional<FaultClass>, Lines>(),
           nb::kw_only(), "script"_a, "decider"_a, "oddities"_a, "lines"_a, "fault"_a.none(),
           "clauses"_a);
}

}  // namespace

JobKinds dtensor_job_kinds() {
  return audit_job_kinds([](const std::string& name) {
    const nb::object module = nb::module_::import_("shardcheck.dtensor.operators");
    return std::make_unique<PythonSystem>(module.attr("system_for")(name));
  });
}

void bind_audit(nb::module_& module) {
  bind_programs(module);
  nb::enum_<Abilities::Rules>(module, "RuleAccess")
      .value("hidden", Abilities::Rules::Hidden)
      .value("listed", Abilities::Rules::Listed)
      .value("computed", Abilities::Rules::Computed)
      .value("derived", Abilities::Rules::Derived);

  nb::class_<audit::Prices>(module, "Prices")
      .def(nb::init<double, double, double, double, double>(), nb::kw_only(), "query"_a,
           "query_per_input"_a, "axis_factor"_a, "dispatch"_a, "trial"_a);

  nb::class_<Abilities>(module, "Abilities")
      .def(nb::init<std::string, Abilities::Rules, audit::Prices, std::string, std::string,
                    std::vector<Mesh>, int>(),
           nb::kw_only(), "obstacle"_a, "rules"_a, "prices"_a, "mode"_a, "digest"_a,
           "meshes"_a = nb::tuple(), "swept_calls"_a = 0);

  nb::class_<Context>(module, "Context")
      .def_ro("mode", &Context::mode)
      .def_ro("program", &Context::program)
      .def_ro("part", &Context::part)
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
