#pragma once

#include "kernels/definition.h"

namespace shardcheck::kernels {

Table activation_family();
Table arithmetic_family();
Table attention_family();
Table division_family();
Table extremes_family();
Table filling_family();
Table indexing_family();
Table joining_family();
Table logic_family();
Table lookup_family();
Table matmul_family();
Table reordering_family();
Table reshaping_family();
Table scattering_family();
Table selection_family();
Table slicing_family();
Table sorting_family();
Table statistics_family();
Table sums_family();
Table unary_family();

inline std::vector<Table> aten_families() {
  return {activation_family(), arithmetic_family(), attention_family(), division_family(),
          extremes_family(),   filling_family(),    indexing_family(),  joining_family(),
          logic_family(),      lookup_family(),     matmul_family(),    reordering_family(),
          reshaping_family(),  scattering_family(), selection_family(), slicing_family(),
          sorting_family(),    statistics_family(), sums_family(),      unary_family()};
}

}  // namespace shardcheck::kernels
