#include <fmt/format.h>

#include "cli/command.h"
#include "engine/settings.h"

namespace shardcheck {

Flags kernel_flags() {
  return {
      {"--kernels", "builtin|torch", "Whose kernels run (default: builtin)"},
      {"--import", "MODULE|FILE", "Load your Python operators first; implies --kernels torch",
       true},
  };
}

Flags selection_flags() {
  return {
      {"--ops-file", "FILE", "Operators, one a line; # starts a comment", true},
      {"--calls", "FILE", "Pinned calls, as a JSON array", true},
  };
}

Flags trial_flags() {
  const Settings defaults;
  return {
      {"--mesh", "2,3,2x2", "Meshes to try; a call's own mesh wins", true},
      {"--dtype", "NAME,...", "Dtypes of an open operator's calls (default: all)", true},
      {"--seed", "N", "The same seed gives the same report (default: 0)"},
      {"--trials", "N",
       fmt::format("Informative trials before a rule holds (default: {})", defaults.trials)},
      {"--samples", "N",
       fmt::format("Calls drawn for an open operator (default: {})", defaults.calls)},
      {"--rtol", "X", "A relative difference to accept, where rounding cannot be measured"},
      {"--atol", "X", "An absolute difference to accept likewise"},
  };
}

Flags search_flags() {
  return {
      {"--partials", "KIND,...", "Of sum, avg, min, max, product (default: the first four)", true},
      {"--bool-partials", "", "Also try Partials on bool tensors, as logical or/and"},
      {"--rewrites", "", "Also try the operator's named rewrites"},
      {"--budget", "N",
       fmt::format("Combinations of input placements for each mesh axis (default: {})",
                   Settings().budget)},
  };
}

Flags schedule_flags() {
  return {
      {"--jobs", "N", "Workers (default: one for each core)"},
      {"--shard", "I/N", "Run part I of N, for `merge`"},
      {"--time-limit", "SECONDS", "For one job in a Python worker (default: until it stalls)"},
  };
}

Flags report_flags() {
  return {
      {"--json", "FILE|-", "Write the report; with -, stdout holds nothing else"},
      {"--html", "FILE|-", "Write it as one self-contained page"},
      {"--junit", "FILE|-", "Write it as JUnit XML"},
      {"--markdown", "FILE|-", "Write a summary for a pull request"},
      {"--baseline", "REPORT", "Fail only on findings that REPORT lacks"},
      {"--verbose", "", "Print every rule, group and counterexample"},
  };
}

}  // namespace shardcheck
