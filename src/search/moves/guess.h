#pragma once

#include "op/call.h"
#include "op/draw.h"
#include "op/schema.h"

namespace shardcheck {

/// A size that 2 or 3 ranks can share, evenly or not.
int64_t guess_size(Draw& draw);
Shape guess_shape(Draw& draw, int ndim);

/// A value of the parameter's type that stands a fair chance beside the other arguments of `call`.
/// For a list parameter, `guess_item` gives one item. Neither is None unless nothing else is known.
Value guess_value(const Schema& schema, const Parameter& parameter, const Call& call, Draw& draw);
Value guess_item(const Schema& schema, const Parameter& parameter, const Call& call, Draw& draw);

}  // namespace shardcheck
