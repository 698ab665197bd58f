#pragma once

#include <string>
#include <vector>

namespace shardcheck {

struct Invocation;

struct Flag {
  /// "--mesh".
  std::string name;
  /// What `--help` calls its value; empty for a switch, and in brackets if it may be left out.
  std::string value;
  std::string help;
  bool repeatable = false;
};

using Flags = std::vector<Flag>;

/// A subcommand. Each is described in a file of its own under commands/, and listed in
/// commands/commands.h.
struct Command {
  std::string name;
  std::string summary;
  /// What `--help` calls the positional arguments, and says of them.
  std::string operand;
  std::string operand_help;
  std::vector<Flags> flags;
  /// Command lines without the program's name.
  std::vector<std::string> examples;
  /// Returns the exit status, or throws an InputError.
  int (*run)(Invocation&) = nullptr;
};

/// --kernels and --import, read by `Invocation::registry`.
Flags kernel_flags();
/// --ops-file and --calls, read by `plan_jobs`.
Flags selection_flags();
/// --mesh, --dtype, --seed, --trials and --samples, read by `Invocation::settings`.
Flags trial_flags();
/// --partials, --bool-partials, --rewrites and --budget, read there too.
Flags search_flags();
/// --jobs, --shard and --time-limit, read by `run_and_publish`.
Flags schedule_flags();
/// --json, --html, --junit, --markdown, --baseline and --verbose, read by `publish`.
Flags report_flags();

}  // namespace shardcheck
