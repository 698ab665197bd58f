#include "cli/publisher.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "base/error.h"
#include "cli/files.h"
#include "cli/status.h"
#include "cli/terminal.h"
#include "report/escape.h"
#include "report/json.h"

namespace shardcheck {
namespace {

std::string render_json(const Report& report, const View& /*view*/) { return to_json(report); }

bool try_to_write(const std::string& path, std::string_view text) {
  try {
    write_text(path, text);
    return true;
  } catch (const InputError& error) {
    log_error(error.what());
    return false;
  }
}

/// Every path that the command may read.
std::vector<std::string> inputs_of(const Invocation& invocation) {
  std::vector<std::string> inputs = invocation.operands;
  for (const char* flag : {"--calls", "--ops-file", "--rules", "--baseline", "--import"}) {
    std::ranges::copy(invocation.values(flag), std::back_inserter(inputs));
  }
  if (invocation.has("--import")) {
    std::ranges::move(invocation.host.module_files(), std::back_inserter(inputs));
  }
  std::ranges::replace(inputs, "-", "/dev/stdin");
  return inputs;
}

std::optional<std::string> one_at(const std::string& path, const std::vector<std::string>& inputs) {
  if (!is_file(path)) return std::nullopt;
  const auto input =
      std::ranges::find_if(inputs, [&](const auto& one) { return same_file(one, path); });
  return input == inputs.end() ? std::nullopt : std::optional(*input);
}

/// An interrupted run's report goes beside an earlier one, never over it.
std::string beside_earlier(std::string path, const std::vector<std::string>& inputs) {
  if (is_stdout(path)) return path;
  if (is_file(path)) path = partial_path(path);
  while (one_at(path, inputs)) path = partial_path(path);
  log_warning("interrupted; the finished results go to " + path);
  return path;
}

void rescue(const Report& report) {
  const std::string path = temporary_path("report.json");
  if (try_to_write(path, to_json(report))) log_warning("the results are kept in " + path);
}

}  // namespace

void require_output(const Invocation& invocation, const std::string& flag,
                    const std::string& path) {
  require_writable(path);
  if (const auto input = one_at(path, inputs_of(invocation))) {
    throw InputError(fmt::format("{} would overwrite the input {}", flag, *input));
  }
}

Report read_report(const std::string& path) { return parse_report(read_text(path), path); }

Publisher::Publisher(const Invocation& invocation) : inputs_(inputs_of(invocation)) {
  for (Output output : {Output{"--json", "", render_json}, Output{"--html", "", to_html},
                        Output{"--junit", "", to_junit}, Output{"--markdown", "", to_markdown}}) {
    const auto path = invocation.value(output.flag);
    if (!path) continue;
    output.path = *path;
    require_output(invocation, output.flag, *path);
    for (const Output& other : outputs_) {
      if (!same_file(other.path, *path)) continue;
      throw InputError(fmt::format("{} and {} both write to {}", other.flag, output.flag, *path));
    }
    outputs_.push_back(std::move(output));
  }
  if (const auto path = invocation.value("--baseline")) baseline_ = read_report(*path);
  view_.verbose = invocation.has("--verbose");
  for (const std::string& module : invocation.values("--import")) {
    view_.replay_flags += " --import " + escape_shell(module);
  }
}

const std::optional<Report>& Publisher::baseline_alone() const {
  if (outputs_.empty()) return baseline_;
  throw InputError(outputs_[0].flag + " is for the command; here no file is written");
}

int Publisher::publish(const Report& report) const {
  const auto comparison = baseline_ ? std::optional(compare(*baseline_, report)) : std::nullopt;
  View view = view_;
  view.comparison = comparison ? &*comparison : nullptr;

  bool written = true;
  bool stdout_taken = false;
  for (Output output : outputs_) {
    if (report.interrupted) output.path = beside_earlier(output.path, inputs_);
    stdout_taken |= is_stdout(output.path);
    written &= try_to_write(output.path, output.render(report, view));
    if (output.flag == "--json" && written && is_file(output.path)) view.saved_as = output.path;
  }
  if (!stdout_taken) {
    view.color = stdout_takes_color();
    written &= try_to_write("-", to_text(report, view));
  } else if (comparison) {
    log_info("against the baseline:\n" + to_text(*comparison, view));
  }
  if (written) return exit_status(worst_of(counted_findings(report.results, view.comparison)));
  if (view.saved_as.empty()) rescue(report);
  return kExitBadInput;
}

}  // namespace shardcheck
