#pragma once

#include "kernels/definition.h"

namespace shardcheck::kernels {

Table batch_norm_family();
Table columns_family();
Table convolution_family();
Table distance_family();
Table embedding_family();
Table embedding_bag_family();
Table grid_sampler_family();
Table layer_norm_family();
Table loss_family();
Table max_pool_family();
Table average_pool_family();
Table nll_loss_family();
Table padding_family();
Table softmax_family();
Table upsample_family();

inline std::vector<Table> nn_families() {
  return {average_pool_family(), batch_norm_family(), columns_family(),       convolution_family(),
          distance_family(),     embedding_family(),  embedding_bag_family(), grid_sampler_family(),
          layer_norm_family(),   loss_family(),       max_pool_family(),      nll_loss_family(),
          padding_family(),      softmax_family(),    upsample_family()};
}

}  // namespace shardcheck::kernels
