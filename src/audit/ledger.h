#pragma once

#include <string>
#include <vector>

#include "audit/causes.h"
#include "audit/claims.h"
#include "audit/plans.h"
#include "base/random.h"

namespace shardcheck::audit {

/// Carries out the plans of one operator's search, and keeps what they show.
class Ledger {
 public:
  Ledger(const Operator& op, Subject& subject, const Request& request)
      : op_(op), subject_(subject), request_(request), seeds_(request.settings.seed) {}

  /// Asks about the plan's inputs and judges the answer, which it returns if it is a rule. A rule
  /// gets the trials that it lacks to hold.
  std::optional<Rule> judge_claim(const Plan& plan);
  /// Gives the plan's rule a few trials without asking. Returns whether it failed.
  bool screen(const Plan& plan);
  /// Tries a claim on another call. A failure counts if the subject claims it there too.
  void retry(const Plan& plan);
  /// Runs the subject itself. Returns whether it failed.
  bool dispatch(const Plan& plan, int trials);

  /// Whether any answer so far has rewritten arguments, so that screening has to ask after all.
  bool rewrites_arguments() const { return rewrites_arguments_; }

  bool has_verdict_on(const Inputs& inputs) const {
    return claims_.has_verdict_on(inputs, request_.settings.trials);
  }

  /// The claims that would be listed as holding if the search ended now.
  std::vector<Claim> unrefuted_claims() const {
    return claims_.unrefuted(request_.settings.trials);
  }

  /// Looks into the failures, and lists the causes with the claims that held.
  void report(Result& result) &&;

 private:
  Judgement try_rule(const Plan& plan, int trials);
  Judgement judge_rule(const Plan& plan, int trials);
  bool is_moved_into_wrong_rule(const Plan& plan);
  void record(const Plan& plan, std::vector<std::string> forms, const Judgement& judgement,
              Suspect::Lane lane);
  Settings reseeded();

  const Operator& op_;
  Subject& subject_;
  const Request& request_;
  Random seeds_;

  Claims claims_;
  bool rewrites_arguments_ = false;
  std::vector<Outcome> outcomes_;
  SetAsideCounts set_aside_;
  /// Why some call could not be judged, in case none can.
  std::string obstacle_;
};

}  // namespace shardcheck::audit
