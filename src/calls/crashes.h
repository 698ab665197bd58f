#pragma once

#include <set>
#include <vector>

#include "search/traits.h"

namespace shardcheck {

/// Learns what the calls that crash a kernel have in common. A kernel that crashes on every call
/// with three dimensions would otherwise take a new process for each of hundreds.
class CrashPatterns {
 public:
  /// `example` is any call of the operator.
  CrashPatterns(const Operator& op, const Call& example);

  void note_crash(const Call& call);
  void note_success(const Call& call);

  /// Whether `call` has all that several crashes share, and that no successful call has.
  bool predicts_crash(const Call& call) const;

 private:
  struct Pattern {
    Traits traits;
    int crashes = 1;
  };

  Traits traits_of(const Call& call) const { return vocabulary_.of_call(call, Mesh()); }

  Vocabulary vocabulary_;
  std::vector<Pattern> patterns_;
  std::set<Traits> successes_;
};

}  // namespace shardcheck
