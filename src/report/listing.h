#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "report/job.h"

namespace shardcheck {

/// A rules file, which may hold what `discover`, `lookup` and `export` print.
struct RuleListing {
  /// The headings and their general rules, each at its line and column. All else is blank.
  std::string general;
  /// The rules that stand under one call, as entries of a claims file.
  std::vector<Job> pinned;
};

/// Throws an InputError that starts with "source:line".
RuleListing parse_listing(std::string_view text, std::string_view source);

}  // namespace shardcheck
