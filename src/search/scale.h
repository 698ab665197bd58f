#pragma once

#include <functional>
#include <map>

#include "search/moves.h"

// A case that is too large to run cannot shrink step by step, so all its sizes change at once.

namespace shardcheck {

/// What each size becomes.
using SizeMap = std::map<int64_t, int64_t>;

/// The case with those sizes in its tensors, arguments and strided shards, if it can be mended.
std::optional<Case> scaled(const Schema& schema, const Case& example, const SizeMap& sizes,
                           Checks checks);

/// Offers `example` with small sizes, roughly the
/// smallest first, until the oracle `accepts` one or `most_maps` have been tried. Returns whether
/// it did.
///
/// Each keeps the order of the sizes, and so which are equal; what each has in common with the
/// number of ranks, and whether it reaches that; and that groups divide their members, as the key
/// heads of attention do its query heads. Which products and sums matter is for the kernel to say,
/// so cases come both with and without them.
bool scale_down(const Schema& schema, const Case& example, int most_maps,
                const std::function<bool(Case small, const SizeMap& sizes)>& accepts);

}  // namespace shardcheck
