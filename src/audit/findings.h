#pragma once

#include <optional>

#include "audit/facts.h"
#include "audit/subject.h"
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
/// the suspect's inputs. This is the only way to a finding.
std::optional<JudgedRule> establish(const Operator& op, Subject& subject, const Suspect& suspect,
                                    const Treatment& treatment);

bool has_non_finite_input(const Counterexample& counterexample);

/// The context that a finding's notes give.
Context context_in(const Notes& notes, const Schema& schema);

}  // namespace shardcheck::audit
