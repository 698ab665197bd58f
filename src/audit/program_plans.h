#pragma once

#include <deque>
#include <span>
#include <vector>

#include "audit/auditor.h"
#include "audit/plans.h"
#include "base/random.h"

namespace shardcheck::audit {

/// Chooses the programs of one operator's search. Its plans last as long as it does.
class ProgramPlanner {
 public:
  ProgramPlanner(const Auditor& auditor, const Vocabulary& vocabulary, Random& random)
      : auditor_(auditor), vocabulary_(vocabulary), random_(random) {}

  /// Every combination of rows on the system's `swept_calls`, forward and backward.
  std::vector<Plan> sweep(std::span<const Sample> samples);
  /// Programs around some of these placed calls. Each step is to meet each way of handling a call
  /// with nothing else in the way, and then each other step.
  std::vector<Plan> around(std::span<const Plan> placed);

 private:
  std::vector<Program::Step> draw(std::span<const Offer> offers);
  /// What the system does with the inputs: which it moves, and into which form of rule.
  std::string handling_of(const Plan& plan) const;
  /// A drawn program has no `handling`, since its steps place the tensors anew.
  void add(Plans& plans, Plan plan, std::vector<Program::Step> steps,
           const std::string& handling) const;
  double price_of(const Plan& plan) const;

  const Auditor& auditor_;
  const Vocabulary& vocabulary_;
  Random& random_;
  std::deque<Sample> swept_;
};

}  // namespace shardcheck::audit
