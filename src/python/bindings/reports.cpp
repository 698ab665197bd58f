#include <nanobind/stl/map.h>

#include "cli/publisher.h"
#include "python/bindings/casters.h"
#include "report/findings.h"
#include "report/json.h"
#include "report/views.h"

namespace shardcheck {
namespace {

Report empty_report(std::string command, std::string kernels, Notes versions, uint64_t seed) {
  versions["shardcheck"] = SHARDCHECK_VERSION;
  return {.command = std::move(command),
          .kernels = std::move(kernels),
          .versions = std::move(versions),
          .seed = seed};
}

void add_results(Report& report, int64_t job, std::vector<Result> results) {
  for (Result& result : results) {
    result.job = job;
    report.results.push_back(std::move(result));
  }
}

template <std::string (*render)(const Report&, const View&)>
std::string rendered(const Report& report, const Report* baseline) {
  if (baseline == nullptr) return render(report, {});
  const Comparison comparison = compare(*baseline, report);
  return render(report, {.comparison = &comparison});
}

Standing standing_against(const Report& report, const Report* baseline) {
  if (baseline == nullptr) return worst_of(counted_findings(report.results, nullptr));
  const Comparison comparison = compare(*baseline, report);
  return worst_of(counted_findings(report.results, &comparison));
}

}  // namespace

void bind_reports(nb::module_& module) {
  nb::enum_<Standing>(module, "Standing")
      .value("fine", Standing::Fine)
      .value("unjudged", Standing::Unjudged)
      .value("failed", Standing::Failed);

  const auto baseline = [] { return "baseline"_a = nb::none(); };
  nb::class_<Report>(module, "Report")
      .def_static("empty", empty_report, "command"_a, "kernels"_a, "versions"_a, "seed"_a)
      .def_static("parse", parse_report, "text"_a, "source"_a)
      .def_static("read", read_report, "path"_a)
      .def_rw("seconds", &Report::seconds)
      .def_rw("jobs", &Report::jobs)
      .def_ro("kernels", &Report::kernels)
      .def(
          "add",
          [](Report& self, int64_t job, std::string_view results) {
            add_results(self, job, parse_results(results, "a job's results"));
          },
          "job"_a, "results"_a)
      .def(
          "add_failure",
          [](Report& self, int64_t job, std::string_view text, std::string why) {
            add_results(self, job, {failure_of(parse_job(text, "a job"), std::move(why))});
          },
          "job"_a, "text"_a, "why"_a)
      .def(
          "add_interrupted",
          [](Report& self, int64_t job, std::string_view text) {
            self.interrupted = true;
            add_results(self, job, {failure_of(parse_job(text, "a job"), std::string(kNotRun))});
          },
          "job"_a, "text"_a)
      .def("standing", standing_against, baseline())
      .def("to_json", [](const Report& self) { return to_json(self); })
      .def("to_text", rendered<to_text>, baseline())
      .def("to_html", rendered<to_html>, baseline())
      .def("to_junit", rendered<to_junit>, baseline())
      .def("to_markdown", rendered<to_markdown>, baseline());

  module.def("args_to_json", [](const Call& call) { return to_json(call); }, "call"_a);
  module.def("parse_args", parse_args, "text"_a, "source"_a);
}

}  // namespace shardcheck
