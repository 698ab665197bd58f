#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "report/audit_summary.h"
#include "report/escape.h"
#include "report/views/describe.h"
#include "report/views/screen.h"

namespace shardcheck {
namespace {

// Together these keep a page far below the 65,536 characters of a GitHub comment.
constexpr size_t kMostRows = 20;
constexpr size_t kLongestCell = 140;
constexpr size_t kMostDrawn = 3;
constexpr size_t kLongestDrawing = 3000;
constexpr size_t kLongestAuditSummary = 60000;

std::string cell(std::string_view text) { return markdown_code(text, kLongestCell); }

/// A concrete rule of an open operator holds only on its group of calls.
std::string detail_of(const Finding& finding) {
  const bool is_of_group = finding.standing == Standing::Fine && finding.rule != nullptr &&
                           finding.rule->general.empty() && finding.result->calls > 0;
  return is_of_group ? "on " + views::describe_group(*finding.result) : views::cause_of(finding);
}

std::string table_of(std::string_view heading, std::vector<Finding> findings) {
  if (findings.empty()) return "";
  std::ranges::stable_sort(findings, std::greater(), &Finding::standing);
  std::string text = fmt::format(
      "\n### {}\n\n| Operator | Rule | Verdict | Detail |\n|---|---|---|---|\n", heading);
  for (const Finding& finding : std::span(findings).first(std::min(findings.size(), kMostRows))) {
    text += fmt::format("| {} | {} | {} | {} |\n", cell(views::short_title_of(*finding.result)),
                        finding.rule != nullptr ? cell(finding.rule->text()) : "",
                        views::verdict_of(finding), cell(detail_of(finding)));
  }
  if (findings.size() > kMostRows) {
    text += fmt::format("\nAnd {} more in the full report.\n", findings.size() - kMostRows);
  }
  return text;
}

/// Indented blocks, since no text can end one early as it could a fence.
std::string drawings_of(const Report& report, const std::vector<Finding>& findings,
                        const View& view) {
  std::string text;
  size_t drawn = 0;
  for (const Finding& finding : findings) {
    if (finding.rule == nullptr || !finding.rule->judgement.counterexample) continue;
    views::Screen screen(/*color=*/false);
    screen.line(4, views::describe(finding));
    views::draw_counterexample(screen, 6, report, *finding.result, *finding.rule, view);
    if (const std::string drawing = screen.take(); drawing.size() <= kLongestDrawing) {
      text += "\n" + drawing;
    }
    if (++drawn == kMostDrawn) break;
  }
  if (text.empty()) return "";
  return "\n<details><summary>First counterexamples</summary>\n" + text + "\n</details>\n";
}

std::vector<Finding> sound_rules(const Report& report) {
  std::vector<Finding> rules;
  for (const Result& result : report.results) {
    for (const JudgedRule& rule : result.rules) {
      if (rule.judgement.verdict == Verdict::Holds && !rule.explained)
        rules.push_back({&result, &rule});
    }
  }
  std::ranges::stable_partition(rules,
                                [](const Finding& rule) { return !rule.rule->general.empty(); });
  return rules;
}

}  // namespace

std::string to_markdown(const Report& report, const View& view) {
  if (report.command == "audit") return audit_summary(report, view, kLongestAuditSummary);
  const Comparison* comparison = view.comparison;
  const std::vector<Finding> findings = counted_findings(report.results, comparison);
  const std::string noun = comparison != nullptr ? "new finding" : "finding";
  std::string text =
      fmt::format("## shardcheck: {}\n\n{} ({}).\n",
                  findings.empty() ? fmt::format("no {}s", noun) : count_of(findings.size(), noun),
                  views::describe(totals_of(report.results)), cell(views::describe_run(report)));
  if (comparison != nullptr) {
    text += fmt::format("Against the baseline: {}.\n", views::describe(*comparison));
  }
  text += table_of(comparison != nullptr ? "New findings" : "Findings", findings);
  text += drawings_of(report, findings, view);
  if (comparison != nullptr) text += table_of("Fixed", comparison->fixed);
  if (report.command == "discover") text += table_of("Rules", sound_rules(report));
  return text;
}

}  // namespace shardcheck
