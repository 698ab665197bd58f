#pragma once

#include "search/moves.h"

/// The functions of the catalogue in search/moves.cpp, which says what each does. Those of one
/// declaration are in one file.
namespace shardcheck::moves {

/// The random moves, and what they work on.
struct Mover {
  Case& example;
  Variation& variation;
  Call& call = example.call;
  const Schema& schema = variation.schema;
  Draw& draw = variation.draw;

  using Vary = void();
  Vary change_placement, change_mesh;
  Vary change_argument, change_scalar, integer_to_float, swap_number_and_tensor,
      change_list_lengths, change_positions;
  Vary change_all_dtypes, change_one_dtype;
  Vary change_all_ndims, change_one_ndim, redraw_shape;
  Vary change_size, group_sizes, multiply_size;
  Vary extreme_scalar, extreme_size, size_per_rank, change_range, add_optional_tensors;

 private:
  /// The position of a parameter that `wanted` takes with its argument.
  std::optional<size_t> pick(const std::function<bool(const Parameter&, const Value&)>& wanted);
  void change_value(size_t position);
  void nudge(Value& item, const Parameter& parameter);
};

using Simplify = Moves(const Case&, const Schema&);
Simplify fewer_calls, fewer_axes, plain_shards, replicated_inputs, sums_for_partials, fewer_ranks,
    plain_tensors;
Simplify default_arguments, plain_scalars;
Simplify plain_dtypes;
Simplify without_first_dim, without_last_dim;
Simplify smaller_sizes;
Simplify plain_values;

/// Whether `a` is easier to read than `b`: 0, 1, -1, whole numbers, fractions, and last NaN.
bool is_simpler(double a, double b);

}  // namespace shardcheck::moves
