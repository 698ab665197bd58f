#include "search/moves.h"

#include <algorithm>
#include <array>

#include "search/edits.h"
#include "search/moves/kinds.h"
#include "search/roles.h"

namespace shardcheck {
namespace {

using namespace moves;

/// A weight is roughly how many different faults the moves of a row can lead to.
constexpr auto kCatalogue = std::to_array<MoveKind>({
    // Drops the earlier call or a step, or takes the plainest step of its family.
    {kProgram, fewer_calls},
    // Keeps one mesh axis of several.
    {kAxes, fewer_axes},
    // Makes strided shards plain ones.
    {kAxes, plain_shards},
    // One argument gets another placement on one axis.
    {kPlacements, replicated_inputs, &Mover::change_placement},
    {kPlacements, sums_for_partials},
    {kRanks, fewer_ranks, &Mover::change_mesh, 2},

    // One parameter gets another value, appears or disappears.
    {kArguments, default_arguments, &Mover::change_argument, 6, Checks::Shapes},
    // The lists of one length all grow or shrink by an item.
    {kArguments, nullptr, &Mover::change_list_lengths, 1, Checks::Shapes},
    {kArguments, nullptr, &Mover::swap_number_and_tensor, 1, Checks::Shapes},
    // Positions may count from the end, or give way to a mask.
    {kArguments, nullptr, &Mover::change_positions, 1, Checks::Shapes},
    // Makes a tensor contiguous, and lets trials draw its floats.
    {kArguments, plain_tensors},

    {kDTypes, plain_dtypes, &Mover::change_all_dtypes, 2},
    {kDTypes, nullptr, &Mover::change_one_dtype, 2, Checks::DTypes},

    // The operands with the most dimensions gain or lose one.
    {kDims, without_first_dim, &Mover::change_all_ndims, 1, Checks::Shapes},
    // One operand gains or loses dimensions, or trades shapes with another.
    {kDims, nullptr, &Mover::change_one_ndim, 1, Checks::Shapes},
    // The operands of one shape get a new one.
    {kDims, nullptr, &Mover::redraw_shape, 1, Checks::Shapes},

    // A size changes, alone or with those that equal it in tensors and in integer arguments.
    {kSizes, smaller_sizes, &Mover::change_size, 5, Checks::Shapes},
    // Equal sizes become a number of groups, but for one that counts all the groups' members.
    {kSizes, nullptr, &Mover::group_sizes, 1, Checks::Shapes},
    // Drops a last dimension of size 1, which changes no shard's number.
    {kSizes, without_last_dim},

    // A size grows by a factor, and so does one item of a list that spells out the result's shape.
    {kFactors, nullptr, &Mover::multiply_size, 1, Checks::Shapes},

    // A number or a dtype argument gets another value.
    {kScalars, plain_scalars, &Mover::change_scalar},
    // 2 and 2.0 are equal, also as the keys of a cache, but they promote differently.
    {kScalars, nullptr, &Mover::integer_to_float, 1, Checks::DTypes},

    {kExtremes, nullptr, &Mover::extreme_scalar, 7},
    {kExtremes, nullptr, &Mover::extreme_size, 2, Checks::DTypes},
    // Real models divide evenly, and few small sizes do: each rank gets a copy of one dimension.
    {kExtremes, nullptr, &Mover::size_per_rank, 2, Checks::Everything},
    // A rule must not rest on the ranges and values that a generator happens to give.
    {kExtremes, nullptr, &Mover::change_range, 5, Checks::DTypes},
    {kExtremes, nullptr, &Mover::add_optional_tensors, 2, Checks::Everything},

    // Takes blocks of elements toward 0 and 1.
    {kValues, plain_values},
});

/// Many moves do not apply to a given operator, and then change nothing.
constexpr int kTriesForAChange = 8;

void move_once(Case& example, Variation& variation) {
  const auto weight_of = [&](const MoveKind& kind) {
    const bool is_allowed =
        (kind.aspect & variation.aspects) != 0 && kind.checks <= variation.checks;
    return kind.vary != nullptr && is_allowed ? kind.weight : 0;
  };
  int total = 0;
  for (const MoveKind& kind : kCatalogue) total += weight_of(kind);
  int64_t lot = variation.draw.below(total);
  for (const MoveKind& kind : kCatalogue) {
    lot -= weight_of(kind);
    if (lot < 0) return std::invoke(kind.vary, Mover{example, variation});
  }
}

}  // namespace

std::span<const MoveKind> move_catalogue() { return kCatalogue; }

std::optional<Case> vary(const Case& example, Variation& variation) {
  Case varied = example;
  for (int tries = 0; tries < kTriesForAChange && varied == example; ++tries) {
    move_once(varied, variation);
  }
  while (variation.draw.unit() < variation.persistence) move_once(varied, variation);
  const bool is_usable =
      varied != example && varied.call.tensors().empty() == example.call.tensors().empty() &&
      largest_numel(varied.call) <= std::max(variation.most_elements, largest_numel(example.call));
  return is_usable && mend(variation.schema, example.call, varied, variation.checks)
             ? std::optional(std::move(varied))
             : std::nullopt;
}

}  // namespace shardcheck
