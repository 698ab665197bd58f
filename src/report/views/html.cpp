#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/text.h"
#include "report/escape.h"
#include "report/views/describe.h"
#include "report/views/grid.h"
#include "report/views/model.h"
#include "report/views/page.h"

namespace shardcheck {
namespace {

/// Closed rows cost a browser no layout, which keeps a whole audit quick.
constexpr size_t kRowsOpen = 3;

std::string_view class_of(Standing standing) {
  constexpr std::array kClasses = {"fine", "unjudged", "failed"};
  return kClasses.at(static_cast<size_t>(standing));
}

/// `text`, escaped, in an element; nothing if there is no text.
std::string element(std::string_view tag, std::string_view text, std::string_view css_class = "") {
  if (text.empty()) return "";
  return fmt::format("<{0}{1}{2}>{3}</{0}>", tag, css_class.empty() ? "" : " class=", css_class,
                     escape_markup(text));
}

/// The results of one operator.
struct OperatorRow {
  std::vector<const Result*> results;
  Totals totals;
  /// With and without regard to the baseline.
  Standing counted = Standing::Fine;
  Standing standing = Standing::Fine;
};

Standing worst_in(const Result* result) { return worst_of(counted_findings({result, 1})); }

std::vector<OperatorRow> rows_of(const Report& report, const View& view) {
  std::map<std::string, OperatorRow> by_name;
  for (const Result& result : report.results) {
    OperatorRow& row = by_name[result.op];
    row.results.push_back(&result);
    row.totals.add(result);
    row.standing = std::max(row.standing, worst_in(&result));
    row.counted = std::max(row.counted, worst_of(counted_findings({&result, 1}, view.comparison)));
  }
  std::vector<OperatorRow> rows;
  rows.reserve(by_name.size());
  for (auto& [name, row] : by_name) {
    std::ranges::stable_sort(row.results, std::greater(), worst_in);
    rows.push_back(std::move(row));
  }
  std::ranges::stable_sort(rows, std::greater(), [](const OperatorRow& row) {
    return std::tuple(row.counted, row.standing, row.totals.refuted > 0);
  });
  return rows;
}

class HtmlView {
 public:
  HtmlView(const Report& report, const View& view) : report_(report), view_(view) {}

  std::string draw() {
    const std::vector<OperatorRow> rows = rows_of(report_, view_);
    html_ = fmt::format(R"html(<!doctype html>
<html lang=en><meta charset=utf-8><meta name=viewport content="width=device-width, initial-scale=1">
<meta http-equiv=Content-Security-Policy content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>shardcheck {0}</title><style>{1}</style>
<h1>shardcheck {0}</h1>
)html",
                        escape_markup(report_.command), views::kStyleSheet);
    draw_summary(rows.empty() ? Standing::Fine : rows[0].counted);
    html_ += fmt::format(R"html(
<nav><input id=search type=search aria-label=Search placeholder="Search operators, rules and messages">
<label><input id=only type=checkbox> Findings only</label><span id=shown class=faint>{}</span></nav>
<table id=operators><thead><tr><th>Status<th>Operator<th>Hold<th>Refuted<th>Unjudged<tbody>
)html",
                         count_of(rows.size(), "operator"));
    for (size_t i = 0; i < rows.size(); ++i) {
      const bool wanted = rows[i].counted != Standing::Fine || rows.size() <= kRowsOpen;
      draw_row(rows[i], wanted && i < kRowsOpen);
    }
    html_ += fmt::format("</table><script>{}</script></html>\n", views::kScript);
    return std::move(html_);
  }

 private:
  void draw_summary(Standing worst) {
    html_ += element("p", views::describe(totals_of(report_.results)), class_of(worst));
    std::string run = views::describe_run(report_);
    for (const auto& [name, version] : report_.versions)
      run += fmt::format(", {} {}", name, version);
    html_ += element("p", run + ". A rule holds if its trials found no counterexample.", "faint");
    if (view_.comparison == nullptr) return;
    html_ += "<details>";
    html_ += element("summary", "Against the baseline: " + views::describe(*view_.comparison));
    for (const Finding& finding : view_.comparison->fixed) {
      html_ += element("p", "fixed: " + views::describe(finding), "fine");
    }
    html_ += "</details>";
  }

  void draw_row(const OperatorRow& row, bool open) {
    const bool known = row.counted == Standing::Fine && row.standing != Standing::Fine;
    const Totals& totals = row.totals;
    html_ += fmt::format("<tr{}><td>{}<td><details{}><summary>{}</summary>",
                         row.standing == Standing::Fine ? "" : " data-finding",
                         known ? element("b", "known", "faint")
                               : element("b", class_of(row.counted), class_of(row.counted)),
                         open ? " open" : "", element("code", row.results[0]->op));
    for (const Result* result : row.results) draw_result(*result);
    html_ += fmt::format("</details><td>{}<td>{}<td>{}\n", totals.holds, totals.refuted,
                         totals.inconclusive + totals.errors);
  }

  void draw_result(const Result& result) {
    html_ += element("h3", result.open ? views::describe_group(result) : views::title_of(result));
    if (result.open && result.call) {
      html_ += element("p", "such as " + views::describe_call(result.op, *result.call), "faint");
    }
    html_ += element("p", result.error, "unjudged");
    for (const std::string& remark : views::remarks_on({&result, 1}, /*verbose=*/true)) {
      html_ += element("p", remark, "faint");
    }
    html_ += "<ul>";
    for (const bool fine : {false, true}) {
      for (const JudgedRule& rule : result.rules) {
        if ((standing_of(rule) == Standing::Fine) == fine) draw_rule(result, rule);
      }
    }
    for (const JudgedRule& rule : result.missing) {
      html_ += "<li>" + element("b", "missing", "faint") + element("code", rule.text());
    }
    html_ += "</ul>";
  }

  void draw_rule(const Result& result, const JudgedRule& rule) {
    const bool known = excuses(view_.comparison, {&result, &rule});
    html_ += fmt::format(
        "<li>{}{} {}{}", element("b", name_of(rule.judgement.verdict), class_of(standing_of(rule))),
        element("code", rule.text()), element("small", views::evidence_for(rule, known)),
        element("p", views::cause_of(rule)));
    for (const auto& [name, text] : rule.notes) {
      html_ += element("p", fmt::format("{}: {}", name, text), "faint");
    }
    if (!rule.judgement.counterexample) return;
    const Counterexample& example = *rule.judgement.counterexample;
    html_ += "<div class=example>";
    if (example.fault) {
      const auto as_line = [](const views::Row& row) {
        return fmt::format("{:8}{}", row.label, row.text);
      };
      html_ += element("pre", join(views::model_rows(example, /*in_full=*/false), "\n", as_line));
      html_ += views::draw_module_tree(*example.fault);
    } else {
      html_ += element("code",
                       fmt::format("{} on mesh {}", views::describe_call(result.op, example.call),
                                   to_string(example.mesh)));
      html_ += element("pre", join(example.program, "\n"));
      html_ += views::draw_grids(example);
    }
    if (views::can_replay(report_)) {
      html_ += element("pre", views::replay_command(report_, result, rule, view_), "replay");
    }
    if (!rule.script.empty()) {
      html_ += "<details><summary>Script</summary>" + element("pre", rule.script) + "</details>";
    }
    html_ += "</div>";
  }

  const Report& report_;
  const View& view_;
  std::string html_;
};

}  // namespace

std::string to_html(const Report& report, const View& view) {
  return HtmlView(report, view).draw();
}

}  // namespace shardcheck
