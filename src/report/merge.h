#pragma once

#include <string>
#include <vector>

#include "report/report.h"

namespace shardcheck {

struct NamedReport {
  /// Its file, for messages.
  std::string name;
  Report report;
};

/// The report of the whole run; its `seconds` are those of the slowest part. Throws an InputError
/// if a part is missing, repeated, incomplete or from another run.
Report merge(std::vector<NamedReport> parts);

}  // namespace shardcheck
