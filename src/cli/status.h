#pragma once

#include "report/findings.h"

namespace shardcheck {

inline constexpr int kExitFine = 0;
inline constexpr int kExitFailed = 1;
inline constexpr int kExitBadInput = 2;
inline constexpr int kExitUnjudged = 3;

inline int exit_status(Standing worst) {
  if (worst == Standing::Fine) return kExitFine;
  return worst == Standing::Failed ? kExitFailed : kExitUnjudged;
}

}  // namespace shardcheck
