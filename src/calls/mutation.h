#pragma once

#include <span>
#include <vector>

#include "op/call.h"
#include "op/draw.h"
#include "op/schema.h"

namespace shardcheck {

/// What a mutation draws on. Mutations know nothing of the operator but its schema, so most
/// mutants are for the kernel to reject.
struct Mutagen {
  const Schema& schema;
  Draw& draw;
  /// For each parameter, the values that the kernel is known to take.
  std::vector<Value::List> known;
  /// The dtypes that data tensors may take.
  std::span<const DType> dtypes;
};

using Mutation = void (*)(Call&, Mutagen&);

/// One parameter gets another value, appears or disappears.
void change_argument(Call& call, Mutagen& mutagen);
/// The same, for scalars and dtype arguments alone.
void change_scalar(Call& call, Mutagen& mutagen);
/// A number takes a tensor's place, or the reverse.
void swap_number_and_tensor(Call& call, Mutagen& mutagen);
/// The lists of one length all grow or shrink by an item.
void change_list_lengths(Call& call, Mutagen& mutagen);
/// Positions may count from the end, or give way to a mask.
void change_positions(Call& call, Mutagen& mutagen);
void change_all_dtypes(Call& call, Mutagen& mutagen);
void change_one_dtype(Call& call, Mutagen& mutagen);

/// Equal sizes change together, in tensors and in integer arguments.
void change_linked_sizes(Call& call, Mutagen& mutagen);
/// One operand's size alone becomes 1, smaller, larger or a multiple.
void change_one_size(Call& call, Mutagen& mutagen);
/// Equal sizes become a number of groups, but for one that counts all the groups' members.
void group_sizes(Call& call, Mutagen& mutagen);
/// The operands of the most dimensions gain or lose one.
void change_all_ndims(Call& call, Mutagen& mutagen);
/// One operand gains or loses dimensions, or trades shapes with another.
void change_one_ndim(Call& call, Mutagen& mutagen);
/// The operands of one shape get a new one.
void redraw_shape(Call& call, Mutagen& mutagen);

/// Gives `dtype` to the data tensors that have the lead tensor's.
void retype(const Schema& schema, Call& call, DType dtype);
/// Replaces every size `from` in the tensors, and in the integer arguments if `arguments`.
void replace_size(const Schema& schema, Call& call, int64_t from, int64_t to, bool arguments);
/// Crops or tiles fixed values to their tensors' new shapes, which keeps a matrix definite or
/// triangular. False if such values are integers: offsets and pivots would turn invalid.
bool refit_values(Call& call);

}  // namespace shardcheck
