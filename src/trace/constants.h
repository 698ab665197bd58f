#pragma once

#include <cstdint>
#include <vector>

#include "op/trace.h"

namespace shardcheck {

/// The numbers at which a call may change its behaviour: its own scalars, ranges and fixed values,
/// and their negations.
std::vector<double> constants_in(const Call& call);

/// For each of `inputs` inputs, the values that take it to a constant which the code compares with,
/// clamps to or scales by. `(x / 4).abs() > 10` gives 40 and -40 among them.
std::vector<std::vector<double>> constants_by_input(const Trace& trace, size_t inputs);

/// The whole numbers that the code may slice, split or count by, in ascending order.
std::vector<int64_t> size_constants(const Trace& trace);

}  // namespace shardcheck
