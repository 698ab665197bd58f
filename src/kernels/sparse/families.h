#pragma once

#include "kernels/definition.h"

namespace shardcheck::kernels {

Table bounds_check_family();
Table lookup_family();
Table segment_sum_family();

inline std::vector<Table> sparse_families() {
  return {bounds_check_family(), lookup_family(), segment_sum_family()};
}

}  // namespace shardcheck::kernels
