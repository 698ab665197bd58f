#pragma once

#include "kernels/definition.h"

namespace shardcheck::kernels {

inline std::vector<Table> sparse_families() { return {}; }

}  // namespace shardcheck::kernels
