#pragma once

#include <span>

#include "engine/open.h"
#include "search/ordinary.h"

namespace shardcheck::rules {

OrdinaryTensors ordinary_among(const Operator& op, std::span<const Observation> observations);

/// Whether the call ignores an input while a scalar is 0, 1 or infinite, and not at its default, as
/// `addmm` does with `beta=0`.
bool switches_input_off(const Schema& schema, const Observation& observation);

}  // namespace shardcheck::rules
