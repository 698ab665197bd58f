#include <fmt/format.h>

#include <map>

#include "base/text.h"
#include "report/escape.h"
#include "report/views/describe.h"
#include "report/views/screen.h"

namespace shardcheck {
namespace {

std::string details_of(const Report& report, const std::vector<Finding>& findings,
                       const View& view) {
  views::Screen screen(/*color=*/false);
  for (const Finding& finding : findings) {
    screen.gap();
    screen.line(0, views::describe(finding));
    if (finding.rule == nullptr) continue;
    screen.line(2, views::cause_of(finding));
    views::draw_counterexample(screen, 2, report, *finding.result, *finding.rule, view);
  }
  return screen.take();
}

/// The element that says why a case did not pass; empty if it did.
std::string_view element_for(const std::vector<Finding>& all, const std::vector<Finding>& counted) {
  if (all.empty()) return "";
  if (counted.empty()) return "skipped";
  return worst_of(counted) == Standing::Failed ? "failure" : "error";
}

}  // namespace

std::string to_junit(const Report& report, const View& view) {
  std::string cases;
  std::map<std::string_view, int> counts;
  std::map<std::string, int> uses;
  const auto jobs = split_by_job(report.results);
  for (const auto results : jobs) {
    // CI servers fold cases of one name into one.
    std::string name = results[0].id.empty() ? views::title_of(results[0]) : results[0].id;
    if (const int use = ++uses[results[0].op + name]; use > 1) name += fmt::format(" #{}", use);
    cases += fmt::format(R"(    <testcase classname="{}" name="{}")", escape_markup(results[0].op),
                         escape_markup(name));

    const std::vector<Finding> all = counted_findings(results);
    const std::vector<Finding> counted = counted_findings(results, view.comparison);
    const std::string_view element = element_for(all, counted);
    ++counts[element];
    if (element.empty()) {
      cases += "/>\n";
      continue;
    }
    const std::string message = counted.empty() ? "in the baseline" : views::describe(counted[0]);
    cases += fmt::format(">\n      <{0} message=\"{1}\">{2}</{0}>\n    </testcase>\n", element,
                         escape_markup(message),
                         escape_markup(details_of(report, counted.empty() ? all : counted, view)));
  }
  const std::string totals =
      fmt::format(R"(tests="{}" failures="{}" errors="{}" time="{:.3f}")", jobs.size(),
                  counts["failure"], counts["error"], report.seconds);
  // Jenkins's schema allows `skipped` on a suite, and not on the root.
  return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites {0}>
  <testsuite name="shardcheck {1}" {0} skipped="{2}">
{3}  </testsuite>
</testsuites>
)",
                     totals, escape_markup(report.command), counts["skipped"], cases);
}

}  // namespace shardcheck
