#pragma once

#include <optional>

#include "audit/facts.h"
#include "audit/subject.h"
#include "report/audit_summary.h"
#include "report/report.h"

namespace shardcheck::audit {

/// A failed trial that has not been shown to be the subject's fault.
struct Suspect {
  enum class Lane : uint8_t { Rule, Dispatch };

  Counterexample counterexample;
  Lane lane = Lane::Rule;
  Context context;
  int trials = 1;
};

/// What is done with a suspect that proves real.
struct Treatment {
  /// Whether its call may shrink, and not only its values.
  bool open = false;
  /// The facts that it must keep as it shrinks.
  Facts condition;
  /// Whether to run it on real processes too.
  bool confirm = false;
};

/// The refuted rule, with a shrunk counterexample and a script, if the subject itself goes wrong on
/// the suspect's inputs. A suspect of the rule lane has a claimed rule. This is the only way to a
/// finding.
std::optional<JudgedRule> establish(const Operator& op, Subject& subject, const Suspect& suspect,
                                    const Treatment& treatment);

/// The counterexample under the rule that the subject claims for its inputs, with the arguments
/// that the subject gives each rank. Nothing if there is no such rule, or if that trial passes.
std::optional<Counterexample> as_claimed(const Operator& op, Subject& subject,
                                         Counterexample example);

/// Whether an `out=` tensor has another shape than its result, which PyTorch deprecates.
bool resizes_destination(const Schema& schema, const Counterexample& example);

FaultClass class_of(const Counterexample& example);

/// The context that a finding's notes give.
Context context_in(const Notes& notes, const Schema& schema);

}  // namespace shardcheck::audit
