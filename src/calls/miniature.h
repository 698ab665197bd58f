#pragma once

#include <functional>
#include <optional>

#include "op/schema.h"
#include "search/case.h"

namespace shardcheck {

/// A model's call made small, with what decides its sharding rule kept: see `scale_down`.
///
/// An integer tensor of `real` has its values or their range, where those are known. `settle` gives
/// a small call as it is fit for trials, or nothing if the kernel rejects it. Throws an InputError
/// if it takes none.
Case miniature(const Schema& schema, Case real,
               const std::function<std::optional<Call>(const Call&)>& settle);

}  // namespace shardcheck
