#pragma once

#include <cstdint>

#include "mesh/rule.h"
#include "op/schema.h"

namespace shardcheck {

/// The most that a pinned call's elements may be, times the ranks that may each hold them all.
inline constexpr int64_t kMaxMeshElements = int64_t{1} << 26;

/// Whether `rule` has an item for each tensor input that the schema requires, and no more inputs or
/// outputs than it allows.
bool suits(const Schema& schema, const Rule& rule);

}  // namespace shardcheck
