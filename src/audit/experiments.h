#pragma once

#include <optional>
#include <span>
#include <vector>

#include "audit/findings.h"
#include "audit/lanes.h"
#include "engine/settings.h"

namespace shardcheck::audit {

/// Enough trials to pass through the regimes of values once. A search gains more from the next
/// call than from further trials.
inline constexpr int kScreeningTrials = 16;
/// What only dispatch gets wrong seldom depends on the values.
inline constexpr int kDispatchTrials = 2;

/// `check` with that many trials. A rule that does not suit the call's outputs is an error, since
/// it came from the subject and not from the user.
std::vector<Judgement> judge(const Lane& lane, const Call& call, const Mesh& mesh,
                             std::span<const Rule> rules, Settings settings, int trials);

/// Runs the subject itself on a placed call. The rule has the subject's labels.
Judgement probe(const Operator& op, Subject& subject, const Placed& placed, const Context& context,
                const Settings& settings, int trials);

/// The failure of a subject whose rules raise an error even for replicated inputs.
std::optional<Suspect> probe_broken(const Operator& op, Subject& subject, const Call& call,
                                    const Mesh& mesh, const Settings& settings);

/// The context in which the subject applies the operator's own rules.
inline Context context_of_rules(const Subject& subject) { return {subject.composite()}; }

/// Nothing unless the judgement has a counterexample.
std::optional<Suspect> suspect_in(Judgement judgement, Suspect::Lane lane, const Context& context);

/// Roughly how many milliseconds each step takes. Budgets are kept in these, and not by the clock,
/// so that a seed always gives the same report.
double query_price(Source source, const Call& call, const Mesh& mesh);
double trial_price(const Call& call, const Mesh& mesh);
double probe_price(Source source, const Placed& placed, int trials);

}  // namespace shardcheck::audit
