#pragma once

#include "mesh/rule.h"
#include "op/schema.h"

namespace shardcheck {

/// Whether `rule` has an item for each tensor input that the schema requires, and no more inputs or
/// outputs than it allows.
bool suits(const Schema& schema, const Rule& rule);

}  // namespace shardcheck
