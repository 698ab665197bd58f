#pragma once

#include <map>
#include <string>
#include <vector>

#include "audit/causes.h"

namespace shardcheck::audit {

/// The note of a finding: the other claims that it keeps from holding.
inline constexpr const char* kCoversNote = "covers";

/// One of the system's answers, with the trials that it has had on all calls.
struct ClaimedRule {
  Judgement judgement;
  /// The call on which it had the most of them.
  Case example;
  /// Whether it is the answer to a question, and not only a label that a probe happened to see.
  bool was_asked = false;

  bool has_verdict(int trials) const {
    return judgement.verdict == Verdict::Refuted || judgement.trials >= trials;
  }
};

/// Decides which answers for an open operator may be listed as holding. Trials alone cannot: a rule
/// that is wrong for a mean passes them all if its only call was a sum.
class Claims {
 public:
  void tally(const Call& call, const Mesh& mesh, const Judgement& judgement);
  void note_asked(const Rule& rule) { claims_[to_string(rule)].was_asked = true; }
  bool has_verdict_on(const Inputs& inputs, int trials) const;
  int trials_of(const Rule& rule) const;
  /// Those that have had so many trials, and have failed none.
  std::vector<ClaimedRule> unrefuted(int trials) const;

  /// The findings, and then the claims that have had their trials and that no finding covers. A
  /// form that is left without a verdict is inconclusive.
  std::vector<JudgedRule> verdicts(const Auditor& auditor, const Vocabulary& vocabulary,
                                   const std::vector<Cause>& causes) const;

 private:
  std::map<std::string, ClaimedRule> claims_;
};

}  // namespace shardcheck::audit
