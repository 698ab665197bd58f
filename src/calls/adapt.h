#pragma once

#include <optional>

#include "op/call.h"
#include "op/draw.h"
#include "op/schema.h"

namespace shardcheck {

/// A bound call that takes what it can from `donor`, a call of a related operator, and guesses the
/// rest. An empty donor gives a call from the schema alone. Nothing if a type cannot be guessed.
std::optional<Call> adapt(const Schema& schema, const Call& donor, Draw& draw);

/// A call seen in a real run, without the values that are not part of its structure. Positions
/// keep theirs too unless `free_positions`.
Call without_data(Call call, bool free_positions);

}  // namespace shardcheck
