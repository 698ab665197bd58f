#pragma once

#include <string>

#include "report/findings.h"
#include "report/report.h"

namespace shardcheck {

struct View {
  /// The file that holds the report as JSON, if any, for the commands that replay it.
  std::string saved_as;
  /// Further arguments of those commands, quoted for a shell.
  std::string replay_flags;
  /// The report against its baseline, if it has one.
  const Comparison* comparison = nullptr;
  bool color = false;
  /// Also lists what an audit found sound, and draws the counterexamples that were expected.
  bool verbose = false;
};

/// For a terminal.
std::string to_text(const Report& report, const View& view = {});
/// What `diff` prints.
std::string to_text(const Comparison& comparison, const View& view = {});
/// One self-contained page.
std::string to_html(const Report& report, const View& view = {});
/// One test case for each job: an open operator or a pinned call.
std::string to_junit(const Report& report, const View& view = {});
/// A summary that fits a pull request's comment.
std::string to_markdown(const Report& report, const View& view = {});

}  // namespace shardcheck
