#pragma once

#include "kernels/definition.h"
#include "op/registry.h"

namespace shardcheck::kernels {

/// The reference kernels.
const Registry& builtin_registry();

}  // namespace shardcheck::kernels
