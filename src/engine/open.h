#pragma once

#include <span>
#include <vector>

#include "engine/settings.h"
#include "engine/verdict.h"
#include "op/operator.h"
#include "search/case.h"
#include "search/roles.h"

namespace shardcheck {

/// The meshes that stand for those of `axes` axes, the likelier ones more than once.
std::vector<Mesh> default_meshes(int axes);
/// Those of the `given` meshes that have the rule's axes, or the defaults if none is given. Throws
/// an InputError if none has them.
std::vector<Mesh> meshes_for(std::string_view rule, int axes, std::vector<Mesh> given);

/// Up to `settings.calls` distinct calls that the kernel accepts, from small to large, each with
/// one of the meshes. Empty if the operator has no generator or its kernel rejects every draw.
std::vector<Case> draw_cases(const Operator& op, const Settings& settings);

/// Gives most of the calls, but not the first, float32 for their other floats, if the kernel takes
/// that and no dtypes were asked for. Its rounding takes the fewest runs to tell from a fault.
void prefer_float32(const Operator& op, std::span<Case> instances, const Settings& settings);

/// Judges one concrete rule on the drawn calls that it fits, and shrinks the first counterexample.
/// Throws an InputError if it fits none of them.
Judgement check_open(const Operator& op, const Rule& rule, const Settings& settings);

/// One drawn call and the rules that hold for it.
struct Observation {
  Case instance;
  Findings findings;
};

KnownValues values_in(const Schema& schema, std::span<const Observation> observations);

/// `discover` on each drawn call. Calls on which nothing could be judged are left out, and counted
/// in `set_aside`. A custom operator is slow, so it gets few trials on a sixth of the calls, the
/// ordinary ones first.
std::vector<Observation> discover_open(const Operator& op, const Settings& settings,
                                       SetAsideCounts* set_aside = nullptr);

}  // namespace shardcheck
