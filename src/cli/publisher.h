#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/invocation.h"
#include "report/views.h"

namespace shardcheck {

/// Throws an InputError if `path` cannot be written, or is one of the invocation's inputs. What
/// `--import` names must have been loaded.
void require_output(const Invocation& invocation, const std::string& flag, const std::string& path);

Report read_report(const std::string& path);

/// Where the flags send a report.
class Publisher {
 public:
  /// Reads the baseline and tries each path, so that neither fails after the work is done.
  explicit Publisher(const Invocation& invocation);

  /// Returns the exit status. One output that fails costs none of the others.
  int publish(const Report& report) const;
  /// For a caller that publishes the report itself. Throws an InputError if a file was asked for.
  const std::optional<Report>& baseline_alone() const;

 private:
  struct Output {
    std::string flag;
    std::string path;
    std::string (*render)(const Report&, const View&);
  };

  std::vector<std::string> inputs_;
  std::vector<Output> outputs_;
  std::optional<Report> baseline_;
  View view_;
};

}  // namespace shardcheck
