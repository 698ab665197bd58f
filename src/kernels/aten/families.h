#pragma once

#include "kernels/definition.h"

namespace shardcheck::kernels {

inline std::vector<Table> aten_families() { return {}; }

}  // namespace shardcheck::kernels
