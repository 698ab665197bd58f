#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "report/faults.h"
#include "report/findings.h"

namespace shardcheck {

/// The findings of an audit that one function of the system decides, under one condition.
struct FaultGroup {
  enum class Tier : uint8_t { Ordinary, Contrived, Raises };

  /// The plainest comes first, and stands for the rest.
  std::vector<Finding> findings;

  const JudgedRule& plainest() const { return *findings.front().rule; }
  FaultClass fault() const { return fault_in(plainest().kind); }
  Tier tier() const;
  /// Whether it takes more than one call, or shows in something other than the call's result.
  bool is_program() const;
  std::set<std::string> families() const;
};

/// What ordinary training can meet comes first. Findings that are no faults are left out.
std::vector<FaultGroup> group_faults(std::span<const Finding> findings);

/// What an operator has in common with its other overloads, and its in-place and foreach forms:
/// "add" for "aten._foreach_add_.List".
std::string family_of(std::string name);

}  // namespace shardcheck
