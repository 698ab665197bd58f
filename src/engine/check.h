#pragma once

#include <span>

#include "engine/settings.h"
#include "engine/verdict.h"
#include "op/operator.h"

namespace shardcheck {

/// `rule` with the dimensions of its inputs counted from the front. Throws an InputError if it
/// does not suit the call's inputs, the mesh or the operator's rewrites. Runs no kernel.
Rule fit_inputs(const Operator& op, const Call& call, const Mesh& mesh, Rule rule);

/// Judges each rule on a pinned call, in order, with the trials shared among them.
///
/// Counterexamples come unshrunk. A rule may have no outputs if the operator's mesh kernel labels
/// them. Throws an InputError as `fit_inputs` does, and for a wrong number of outputs.
Findings check(const Operator& op, const Call& call, const Mesh& mesh, std::span<const Rule> rules,
               const Settings& settings);

/// Runs a counterexample's own locals again. The verdict is refuted, with a fresh counterexample;
/// holds, if that one trial now passes; or error, if it shows nothing any more.
Judgement replay(const Operator& op, const Counterexample& counterexample);

}  // namespace shardcheck
