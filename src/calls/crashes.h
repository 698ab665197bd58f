#pragma once

#include <set>
#include <string>
#include <vector>

#include "op/call.h"

namespace shardcheck {

/// Learns what the calls that crash a kernel have in common. A kernel that crashes on every call
/// with three dimensions would otherwise take a new process for each of hundreds.
class CrashPatterns {
 public:
  void note_crash(const Call& call);
  void note_success(const Call& call);

  /// Whether `call` has all that several crashes share, and that no successful call has.
  bool predicts_crash(const Call& call) const;

 private:
  /// Such as "x#0 has 3 dimensions" and "dim is negative".
  using Traits = std::set<std::string>;

  struct Pattern {
    Traits traits;
    int crashes = 1;
  };

  static Traits traits_of(const Call& call);
  bool has_succeeded_with(const Traits& traits) const;

  std::vector<Pattern> patterns_;
  std::set<Traits> successes_;
};

}  // namespace shardcheck
