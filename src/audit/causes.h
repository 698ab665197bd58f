#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "audit/audit.h"
#include "audit/facts.h"
#include "audit/findings.h"

namespace shardcheck::audit {

/// Whether a rule passed its trials on one call.
struct Outcome {
  /// The forms of the rule (see `forms_of`).
  std::vector<std::string> forms;
  Facts facts;
  /// Nothing if it passed.
  std::optional<Suspect> failure;
  /// How many things about the call are out of the ordinary.
  size_t oddities = 0;
};

/// The failures of a search that no cause accounts for yet. A rule may be wrong for several
/// reasons, so a cause accounts only for the failures of its form that meet its condition.
class Unexplained {
 public:
  explicit Unexplained(std::vector<Outcome> outcomes);

  /// Removes and returns the gravest and plainest failure. A form gets only so many turns.
  std::optional<Outcome> next(SetAsideCounts& set_aside);

  /// `given`, and those of `candidates` that clearly tell failures like this one from passes.
  Facts condition_of(const Outcome& failed, Facts given, const Facts& candidates) const;

  /// Removes and returns the other failures of this form that meet the condition.
  std::vector<Suspect> account_for(const Outcome& failed, const Facts& condition);

 private:
  /// The passes, and then the failures with the next one last.
  std::vector<Outcome> outcomes_;
  std::map<std::pair<std::vector<std::string>, bool>, int> turns_;
};

/// A refuted rule, and the failures that it accounts for, plainest first.
struct Cause {
  JudgedRule finding;
  std::vector<Suspect> failures;
};

std::vector<Cause> find_causes(const Operator& op, Subject& subject, std::vector<Outcome> outcomes,
                               const Request& request, SetAsideCounts& set_aside);

}  // namespace shardcheck::audit
