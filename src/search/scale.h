#pragma once

#include <rapidcheck/Seq.h>

#include <map>

#include "search/moves.h"

// A case that is too large to run cannot shrink step by step, so all its sizes change at once.

namespace shardcheck {

/// What each size becomes.
using SizeMap = std::map<int64_t, int64_t>;

/// Up to `count` ways to make a case small, roughly the smallest first.
///
/// Each keeps the order of the sizes, and so which are equal; what each has in common with the
/// number of ranks, and whether it reaches that; and that groups divide their members, as the key
/// heads of attention do its query heads. Which products and sums matter is for the kernel to say,
/// so maps come both with and without them.
rc::Seq<SizeMap> size_maps(const Schema& schema, const Case& example, size_t count);

/// The case with those sizes in its tensors, arguments and strided shards. Nothing if its fixed
/// values cannot follow.
std::optional<Case> scaled(const Schema& schema, const Case& example, const SizeMap& sizes);

}  // namespace shardcheck
