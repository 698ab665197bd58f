#include <nanobind/stl/map.h>
#include <nanobind/trampoline.h>

#include "base/error.h"
#include "base/log.h"
#include "cli/files.h"
#include "cli/host.h"
#include "cli/jobs/kinds.h"
#include "cli/terminal.h"
#include "kernels/builtin.h"
#include "python/bindings/audit.h"
#include "python/bindings/casters.h"
#include "python/bridge/text.h"
#include "python/bridge/witness.h"
#include "report/json.h"

namespace shardcheck {
namespace {

/// Carries `KeyboardInterrupt` and its like past the handlers that turn a `std::exception` into a
/// job's error.
struct Interruption {
  nb::python_error error;
};

/// Calls into Python, and throws what it raises as the C++ layers expect it.
template <class Body>
decltype(auto) with_python(Body body) {
  const nb::gil_scoped_acquire gil;
  try {
    return body();
  } catch (nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw Interruption{std::move(error)};
    if (error.matches(nb::module_::import_("shardcheck._core").attr("InputError"))) {
      throw InputError(text_of(error.value()));
    }
    throw std::runtime_error(describe(error));
  }
}

class PythonHost final : public Host {
 public:
  NB_TRAMPOLINE(Host);

  const Registry& torch_registry(const std::vector<std::string>& imports) override {
    registry_ = call<std::shared_ptr<Registry>>("torch_registry", imports);
    return *registry_;
  }
  const Registry& audited_registry(const std::vector<std::string>& imports) override {
    registry_ = call<std::shared_ptr<Registry>>("audited_registry", imports);
    return *registry_;
  }
  Notes versions() override { return call<Notes>("versions"); }
  std::vector<std::string> module_files() override {
    return call<std::vector<std::string>>("module_files");
  }
  std::vector<Call> examples(const std::string& op) override {
    return call<std::vector<Call>>("examples", op);
  }
  std::vector<std::string> audited_operators() override {
    return call<std::vector<std::string>>("audited_operators");
  }
  std::vector<std::string> leading_operators() override {
    return call<std::vector<std::string>>("leading_operators");
  }
  std::vector<std::string> models(const std::vector<std::string>& patterns) override {
    return call<std::vector<std::string>>("models", patterns);
  }
  void run_jobs(const Batch& batch, JobSink& sink) override {
    with_python([&] { nb_trampoline.base().attr("run_jobs")(batch, &sink); });
  }
  Plan* plan() override { return plan_ ? &*plan_ : nullptr; }

  Plan plan_of(const std::vector<std::string>& args) {
    plan_.emplace();
    run_command_line(args, *this);
    return *std::exchange(plan_, std::nullopt);
  }

 private:
  template <class T, class... Args>
  T call(const char* method, const Args&... args) {
    return with_python([&] { return nb::cast<T>(nb_trampoline.base().attr(method)(args...)); });
  }

  std::shared_ptr<Registry> registry_;
  std::optional<Plan> plan_;
};

/// Adds to whatever `results` say of the lack of calls. Of a traceback, the last frame is enough.
void blame_kernel(std::vector<Result>& results, std::string complaint) {
  constexpr std::string_view kFrame = "\n  at ";
  if (const size_t first = complaint.find(kFrame); first != std::string::npos) {
    complaint.erase(first, complaint.rfind(kFrame) - first);
  }
  const std::string reason = ".\nEvery call failed, most often thus: " + complaint;
  for (Result& result : results) {
    if (!result.error.empty()) result.error += reason;
    for (JudgedRule& rule : result.rules) rule.judgement.message += reason;
  }
}

/// Every kind of job, for a registry whose operators are written in Python.
JobKinds python_job_kinds() {
  JobKinds kinds = kernel_job_kinds();
  kinds.merge(dtensor_job_kinds());
  for (auto& [name, runner] : kinds) {
    runner = [inner = std::move(runner)](const Job& job, const Registry& registry) {
      RejectionWatch watch(job.op);
      std::vector<Result> results = with_python([&] { return inner(job, registry); });
      const std::optional<std::string> complaint = watch.only_complaint();
      if (complaint && !job.call) blame_kernel(results, *complaint);
      return results;
    };
  }
  return kinds;
}

void bind_jobs(nb::module_& module) {
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (Interruption& interruption) {
      interruption.error.restore();
    }
  });

  module.attr("DEFAULT_TRIALS") = kDefaultTrials;
  module.def(
      "run_job",
      [](std::string_view job, const Registry& registry) {
        return run_job_text(job, registry, python_job_kinds());
      },
      "job"_a, "registry"_a);
  module.def(
      "run_builtin_job",
      [](std::string_view job) {
        return run_job_text(job, kernels::builtin_registry(), kernel_job_kinds());
      },
      "job"_a, nb::call_guard<nb::gil_scoped_release>());
}

void bind_log(nb::module_& module) {
  module.def("log_level", log_level);
  module.def("set_log_level", set_log_level, "name"_a);
  module.def("detach_log_from_stderr", detach_log_from_stderr);
  module.def(
      "log_debug", [](const nb::str& message) { log_debug("{}", text_of(message)); }, "message"_a);
}

}  // namespace

void bind_cli(nb::module_& module) {
  bind_jobs(module);
  bind_log(module);

  nb::class_<Batch>(module, "Batch")
      .def_ro("jobs", &Batch::jobs)
      .def_ro("imports", &Batch::imports)
      .def_ro("workers", &Batch::workers)
      .def_ro("time_limit", &Batch::time_limit);

  nb::class_<JobSink>(module, "JobSink")
      .def("started", &JobSink::started)
      .def("finished", &JobSink::finished, "job"_a, "results"_a)
      .def("failed", &JobSink::failed, "job"_a, "why"_a)
      .def("refused", &JobSink::refused, "job"_a, "why"_a)
      .def("stopped", &JobSink::stopped);

  nb::class_<Plan>(module, "Plan")
      .def_ro("report", &Plan::report, nb::rv_policy::copy, "A new report without results.")
      .def_ro("jobs", &Plan::jobs)
      .def_ro("imports", &Plan::imports)
      .def_ro("time_limit", &Plan::time_limit)
      .def_ro("baseline", &Plan::baseline, nb::rv_policy::copy);

  nb::class_<Host, PythonHost>(module, "Host", "A subclass defines each method of cli/host.h.")
      .def(nb::init<>());

  module.def("run_cli", run_cli, "args"_a, "host"_a, nb::call_guard<nb::gil_scoped_release>());
  module.def(
      "plan_cli",
      [](const std::vector<std::string>& args, Host& host) {
        return dynamic_cast<PythonHost&>(host).plan_of(args);
      },
      "args"_a, "host"_a);
  module.def("write_text", write_text, "path"_a, "text"_a);
}

}  // namespace shardcheck
