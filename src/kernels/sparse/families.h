#pragma once

#include "kernels/definition.h"

namespace shardcheck::kernels {

Table bounds_check_family();
Table table_batched_family();
Table segment_sum_family();

inline std::vector<Table> sparse_families() {
  return {bounds_check_family(), table_batched_family(), segment_sum_family()};
}

}  // namespace shardcheck::kernels
