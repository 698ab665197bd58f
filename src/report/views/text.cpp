#include <fmt/format.h>

#include <algorithm>

#include "base/split.h"
#include "base/text.h"
#include "report/audit_summary.h"
#include "report/views/describe.h"
#include "report/views/screen.h"

namespace shardcheck {
namespace {

using views::Screen;
using views::Style;

constexpr int kMostCounterexamples = 10;
/// An audit of more jobs than this is summarised.
constexpr size_t kMostDrawnJobs = 20;
constexpr size_t kWidestAligned = 60;

class TextView {
 public:
  TextView(const Report& report, const View& view)
      : report_(report), view_(view), screen_(view.color) {}

  std::string draw() {
    const auto jobs = split_by_job(report_.results);
    if (hides_sound_rules() && jobs.size() > kMostDrawnJobs) return audit_summary(report_, view_);
    for (const auto results : jobs) {
      if (results[0].error != kNotRun) draw_job(results);
    }
    draw_summary();
    return screen_.take();
  }

 private:
  bool hides_sound_rules() const { return report_.command == "audit" && !view_.verbose; }

  bool lists_rules() const { return report_.command == "discover" || report_.command == "lookup"; }

  bool is_group(const Result& result) const {
    return report_.command == "discover" && result.open && result.calls > 0 && result.call &&
           result.error.empty();
  }

  void draw_job(std::span<const Result> results) {
    screen_.gap();
    std::string title;
    std::vector<const Result*> groups;
    for (const Result& result : results) {
      if (std::string own = views::title_of(result, lists_rules()); own != title) {
        title = std::move(own);
        screen_.line(0, title, Style::Bold);
      }
      is_group(result) ? groups.push_back(&result) : draw_result(result);
    }
    views::draw_discovery(screen_, groups, view_.verbose);
    if (const int64_t holds = totals_of(results).holds; holds > 0 && hides_sound_rules()) {
      draw_verdict("holds", Style::Good).put(count_of(holds, "rule")).end_line();
    }
    for (const std::string& remark : views::remarks_on(results, view_.verbose)) {
      screen_.line(2, "note: " + remark, Style::Warning);
    }
  }

  Screen& draw_verdict(std::string_view verdict, Style style) {
    return screen_.put(fmt::format("  {:7}", verdict), style).put("  ");
  }

  void draw_result(const Result& result) {
    if (!result.error.empty()) {
      draw_verdict("error", Style::Warning).put(result.error).end_line();
    } else if (result.rules.empty() && !hides_sound_rules()) {
      screen_.line(2, "no rule but the replicated one", Style::Faint);
    }
    std::vector<const JudgedRule*> shown;
    size_t width = 0;
    for (const JudgedRule& rule : result.rules) {
      const bool sound = rule.judgement.verdict == Verdict::Holds && !rule.expect;
      if (sound && hides_sound_rules()) continue;
      shown.push_back(&rule);
      width = std::min(kWidestAligned, std::max(width, rule.text().size()));
    }
    for (const JudgedRule* rule : shown) draw_rule(result, *rule, width);
    if (result.open && result.call && !result.missing.empty()) {
      screen_.line(2, "for " + views::describe_call(result.op, *result.call), Style::Faint);
    }
    for (const JudgedRule& rule : result.missing) {
      draw_verdict("missing", Style::Faint).put(rule.text());
      for (const auto& [name, text] : rule.notes)
        screen_.put(fmt::format("   {}: {}", name, text), Style::Faint);
      screen_.end_line();
    }
  }

  void draw_rule(const Result& result, const JudgedRule& rule, size_t width) {
    const Standing standing = standing_of(rule);
    const bool known = excuses(view_.comparison, {&result, &rule});
    draw_verdict(name_of(rule.judgement.verdict), known ? Style::Faint : views::style_of(standing))
        .put(fmt::format("{:{}}   ", rule.text(), width))
        .put(views::evidence_for(rule, known), Style::Faint)
        .end_line();
    // An exception has a line for each frame, and a deadlock one for each rank.
    const std::string cause = views::cause_of(rule);
    for (const std::string_view line : split(cause, '\n')) {
      if (!line.empty()) screen_.line(4, line);
    }
    if (!rule.judgement.counterexample) {
      for (const auto& [name, text] : rule.notes)
        screen_.line(4, fmt::format("{}: {}", name, text), Style::Faint);
      return;
    }
    const bool wanted = (standing != Standing::Fine && !known) || report_.results.size() == 1;
    if (view_.verbose || (wanted && ++counterexamples_ <= kMostCounterexamples)) {
      views::draw_counterexample(screen_, 4, report_, result, rule, view_);
    }
  }

  void draw_summary() {
    screen_.gap();
    if (counterexamples_ > kMostCounterexamples) {
      screen_.line(0, fmt::format("{} of {} counterexamples are drawn; --verbose draws all",
                                  kMostCounterexamples, counterexamples_));
    }
    const Standing worst = worst_of(counted_findings(report_.results, view_.comparison));
    screen_.put(views::describe(totals_of(report_.results)), views::style_of(worst));
    screen_.put(fmt::format(" ({})", views::describe_run(report_)), Style::Faint).end_line();
  }

  const Report& report_;
  const View& view_;
  Screen screen_;
  int counterexamples_ = 0;
};

void list_findings(Screen& screen, std::string_view label, Style style,
                   const std::vector<Finding>& findings) {
  for (const Finding& finding : findings) {
    screen.put(fmt::format("{:7}", label), style).put(views::describe(finding)).end_line();
  }
}

}  // namespace

std::string to_text(const Report& report, const View& view) {
  const std::string text = TextView(report, view).draw();
  return view.comparison == nullptr ? text : text + "\n" + to_text(*view.comparison, view);
}

std::string to_text(const Comparison& comparison, const View& view) {
  Screen screen(view.color);
  list_findings(screen, "new", Style::Bad, comparison.added);
  list_findings(screen, "fixed", Style::Good, comparison.fixed);
  list_findings(screen, "latent", Style::Warning, comparison.latent);
  if (view.verbose) list_findings(screen, "known", Style::Faint, comparison.known);
  // A run against a baseline is about findings; `diff` is about all that changed.
  if (view.comparison == nullptr) {
    list_findings(screen, "gained", Style::Plain, comparison.gained);
    list_findings(screen, "lost", Style::Warning, comparison.lost);
  }
  screen.line(0, views::describe(comparison), views::style_of(worst_of(comparison.added)));
  return screen.take();
}

}  // namespace shardcheck
