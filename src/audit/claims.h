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
  bool stands(int trials) const {
    return judgement.verdict != Verdict::Refuted && judgement.trials >= trials;
  }
};

/// By the text of the rule.
using Claims = std::map<std::string, ClaimedRule>;

/// The findings, and then the claims that have had their trials and that no finding covers. Trials
/// alone cannot decide: a rule that is wrong for a mean passes them all if its only call was a sum.
/// A form that is left without a verdict is inconclusive.
std::vector<JudgedRule> verdicts(const Auditor& auditor, const Vocabulary& vocabulary,
                                 const Claims& claims, const std::vector<Cause>& causes);

}  // namespace shardcheck::audit
