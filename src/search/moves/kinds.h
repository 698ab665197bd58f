#pragma once

#include "search/moves.h"

/// The functions of the catalogue in search/moves.cpp, which says what each does.
namespace shardcheck::moves {

using Simplify = Moves(const Case&, const Schema&);
using Vary = void(Case&, Variation&);

// layouts.cpp
Simplify fewer_calls, fewer_axes, plain_shards, replicated_inputs, sums_for_partials, fewer_ranks,
    contiguous_tensors;
Vary change_placement, change_mesh;

// arguments.cpp
Simplify default_arguments, plain_scalars;
Vary change_argument, change_scalar, integer_to_float, swap_number_and_tensor, change_list_lengths,
    change_positions;

// dtypes.cpp
Simplify plain_dtypes;
Vary change_all_dtypes, change_one_dtype;

// shapes.cpp
Simplify without_first_dim, without_last_dim;
Vary change_all_ndims, change_one_ndim, redraw_shape;

// sizes.cpp
Simplify smaller_sizes;
Vary change_size, group_sizes;

// extremes.cpp
Vary extreme_scalar, extreme_size, size_per_rank, change_range, add_optional_tensors;

// values.cpp
Simplify plain_values;
/// Whether `a` is easier to read than `b`: 0, 1, -1, whole numbers, fractions, and last NaN.
bool is_simpler(double a, double b);

}  // namespace shardcheck::moves
