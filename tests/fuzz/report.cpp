#include "fuzz.h"
#include "report/json.h"
#include "report/merge.h"
#include "report/views.h"

/// A report that is read can be written again, compared, merged or refused, and shown in each view.
void shardcheck::fuzz(std::string_view text) {
  const auto report = unless_refused([&] { return parse_report(text, ""); });
  if (!report) return;
  const std::string written = to_json(*report);
  const Report again = parse_report(written, "");
  require(to_json(again) == written);

  const Comparison comparison = compare(again, *report);
  require(comparison.added.empty() && comparison.fixed.empty());
  unless_refused([&] { return merge({{"", *report}}); });

  require(to_text(*report, {.verbose = true}).find('\x1b') == std::string::npos);
  const std::string page = to_html(*report, {.comparison = &comparison});
  require(page.find("<script") == page.rfind("<script"));
  require(!to_junit(*report).empty() && !to_markdown(*report).empty());
}
