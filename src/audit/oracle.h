#pragma once

#include <string>
#include <vector>

#include "audit/causes.h"
#include "audit/claims.h"
#include "audit/plans.h"
#include "base/random.h"

namespace shardcheck::audit {

/// Carries out the plans of one operator's search, and keeps what they show.
class Oracle {
 public:
  Oracle(const Auditor& auditor, const KnownValues& values)
      : auditor_(auditor),
        vocabulary_(auditor.op, values, kCauses),
        seeds_(auditor.settings.seed) {}

  /// Asks about the plan's inputs and judges the answer, which it returns if it is a rule. A rule
  /// gets the trials that it lacks to hold.
  std::optional<Rule> judge_claim(const Plan& plan);
  /// Tries the plan's rule without asking.
  Judgement screen(const Plan& plan, int trials = kScreeningTrials);
  /// Asks about the plan's inputs, and tries the answer without listing it. Returns whether it
  /// failed.
  bool screen_answer(const Plan& plan);
  /// Tries a claim on another call. A failure counts if the system claims it there too.
  void retry(const Plan& plan);
  /// Runs the system itself. Returns whether it failed.
  bool dispatch(const Plan& plan, int trials);
  /// Runs the plan's program.
  void run_program(Plan plan);

  /// Whether any answer so far has rewritten arguments, so that screening has to ask after all.
  bool rewrites_arguments() const { return rewrites_arguments_; }
  const Claims& claims() const { return claims_; }

  /// Looks into the failures, and lists the causes with the claims that held.
  void report(Result& result) &&;

 private:
  Judgement try_rule(const Plan& plan, int trials);
  void tally(const Sample& sample, const Judgement& judgement);
  void record(const Plan& plan, const Judgement& judgement, Suspect::Under under);
  Auditor reseeded();

  const Auditor& auditor_;
  Vocabulary vocabulary_;
  Random seeds_;

  Claims claims_;
  bool rewrites_arguments_ = false;
  std::vector<Attempt> attempts_;
  /// The programs that ran and left no attempt.
  int64_t programs_ = 0;
  SetAsideCounts set_aside_;
  /// Why some call could not be judged, in case none can.
  std::string obstacle_;
};

}  // namespace shardcheck::audit
