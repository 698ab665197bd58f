#pragma once

#include "op/operator.h"

namespace shardcheck {

/// Small random values within the tensor's range, and both its ends.
Tensor random_values(const TensorSpec& spec, Random& random);

/// One tensor for each input, within its range. The values are always the same, and are those most
/// likely to leave a domain: negative ones, an integer 0, and both ends of a range.
Tensors probe_values(const Call& call);

/// Runs the full call once, on `probe_values`.
Expected<Tensors> probe(const Operator& op, const Call& call);

/// The results of one run, for their number and shapes. Nothing if the kernel rejects the call
/// whatever its values.
std::optional<Tensors> results_of(const Operator& op, const Call& call);

/// `call` made fit for trials, or why it cannot be. Boundaries get sorted values, positions get the
/// widest range that the kernel takes, other tensors get a range only if the result is not finite
/// without one, and `out=` tensors get the result's shape. The results may have `most_elements` in
/// all.
Expected<Call> settle(const Operator& op, Call call, int64_t most_elements);

}  // namespace shardcheck
