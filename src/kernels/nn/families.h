#pragma once

#include "kernels/definition.h"

namespace shardcheck::kernels {

Table embedding_family();
Table softmax_family();

inline std::vector<Table> nn_families() { return {embedding_family(), softmax_family()}; }

}  // namespace shardcheck::kernels
