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

Table average_pool_family();
Table batch_norm_family();
Table columns_family();
Table convolution_family();
Table distance_family();
Table embedding_bag_family();
Table embedding_family();
Table grid_sampler_family();
Table layer_norm_family();
Table loss_family();
Table max_pool_family();
Table nll_loss_family();
Table padding_family();
Table softmax_family();
Table upsample_family();

Table bounds_check_family();
Table segment_sum_family();
Table table_batched_family();

inline constexpr std::array kFamilies = {
    activation_family,   arithmetic_family,    attention_family, division_family,
    extremes_family,     filling_family,       indexing_family,  joining_family,
    logic_family,        lookup_family,        matmul_family,    reordering_family,
    reshaping_family,    scattering_family,    selection_family, slicing_family,
    sorting_family,      statistics_family,    sums_family,      unary_family,
    average_pool_family, batch_norm_family,    columns_family,   convolution_family,
    distance_family,     embedding_bag_family, embedding_family, grid_sampler_family,
    layer_norm_family,   loss_family,          max_pool_family,  nll_loss_family,
    padding_family,      softmax_family,       upsample_family,  bounds_check_family,
    segment_sum_family,  table_batched_family};

}  // namespace shardcheck::kernels
