#pragma once

#include <map>
#include <optional>
#include <vector>

#include "audit/auditor.h"
#include "report/report.h"
#include "search/explain.h"

namespace shardcheck::audit {

/// Whether a rule passed its trials on one call.
struct Attempt {
  Forms forms;
  Traits traits;
  /// Nothing if it passed.
  std::optional<Suspect> failure;
  /// How many things about the call are out of the ordinary.
  size_t oddities = 0;
};

/// The failures of a search that no cause accounts for yet. A rule may be wrong for several
/// reasons, so a cause accounts only for the failures of its form that meet its condition.
class Unexplained {
 public:
  Unexplained(const Vocabulary& vocabulary, std::vector<Attempt> attempts);

  /// Takes out the gravest and plainest failure, or returns null. A form gets only so many turns.
  const Attempt* next(SetAsideCounts& set_aside);

  /// `given`, and those of `candidates` that clearly tell failures like this one from passes.
  Traits condition_of(const Attempt& failed, const Traits& given, const Traits& candidates) const;

  /// Takes out the other failures of this form that meet the condition.
  std::vector<Suspect> account_for(const Attempt& failed, const Traits& condition);

 private:
  const Vocabulary& vocabulary_;
  /// The failures in their order, and then the passes.
  std::vector<Attempt> attempts_;
  TraitTable table_;
  /// The positions of the failures that are still in.
  std::vector<size_t> open_;
  std::map<std::pair<Forms, bool>, int> turns_;
};

/// A refuted rule, and the failures that it accounts for, plainest first.
struct Cause {
  JudgedRule finding;
  std::vector<Suspect> failures;
};

std::vector<Cause> find_causes(const Auditor& auditor, const Vocabulary& vocabulary,
                               std::vector<Attempt> attempts, SetAsideCounts& set_aside);

}  // namespace shardcheck::audit
