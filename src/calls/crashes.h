#pragma once

#include <optional>
#include <vector>

#include "search/explain.h"

namespace shardcheck {

/// Learns what the calls that crash a kernel have in common. A kernel that crashes on every call
/// with three dimensions would otherwise take a new process for each of hundreds.
class CrashPatterns {
 public:
  /// `example` is any call of the operator.
  CrashPatterns(const Operator& op, const Call& example);

  void note_crash(const Call& call) { note(call, true); }
  void note_success(const Call& call) { note(call, false); }

  /// Whether `call` has what sets several crashes apart from all successful calls.
  bool predicts_crash(const Call& call);

 private:
  void note(const Call& call, bool crashed);
  std::vector<Traits> learn() const;

  Vocabulary vocabulary_;
  TraitTable table_{vocabulary_};
  Bits crashes_;
  Bits successes_;
  /// Nothing if they must be learnt again.
  std::optional<std::vector<Traits>> patterns_;
};

}  // namespace shardcheck
