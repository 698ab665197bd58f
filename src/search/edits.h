#pragma once

#include <array>
#include <optional>
#include <vector>

#include "search/moves.h"

namespace shardcheck {

/// Which of the sizes that equal a dimension's own change with it. Only the kernel knows which
/// must.
struct Link {
  enum class Tensors : uint8_t { None, SameFromEnd, SameFromFront, Some, All };

  Tensors tensors = Tensors::All;
  /// Integer arguments too, such as the `size` of a view.
  bool arguments = true;
  /// Multiples of the size keep their ratio to it, as the heads of grouped attention must.
  bool multiples = false;
  /// For `Some`: one bit for each dimension of the call's tensors, in order.
  uint64_t chosen = 0;
};

/// The likely ones, from the loosest to the tightest.
inline constexpr std::array<Link, 5> kLinks = {{{Link::Tensors::None, false},
                                                {Link::Tensors::SameFromEnd, false},
                                                {Link::Tensors::SameFromEnd, true},
                                                {Link::Tensors::All, false},
                                                {Link::Tensors::All, true}}};

/// One dimension of one tensor input.
struct Dimension {
  size_t input = 0;
  int dim = 0;
  Link link;

  int64_t size_in(const Call& call) const { return call.tensors()[input]->shape[dim]; }
  int from_end(const Call& call) const { return call.tensors()[input]->shape.size() - dim; }
};

/// The call's dimensions that differ in their size, or in their distance from the end.
std::vector<Dimension> distinct_dimensions(const Call& call);
/// The first dimension of each size, from the smallest size up.
std::vector<Dimension> dimensions_by_size(const Call& call);

/// Gives `size` to a dimension and to what is linked with it. Shares can only be cut, and keep
/// their front or their back. The case then needs `mend`.
void resize(const Schema& schema, Case& example, const Dimension& dimension, int64_t size,
            bool keeps_back = false);

/// Makes index ranges, fixed values and strides fit the shapes and dtypes that moves have left.
/// False if that cannot be done, or if a kernel that took `before` might crash on the case.
bool mend(const Schema& schema, const Call& before, Case& example, Checks checks);

/// Both, on a copy.
std::optional<Case> resized(const Schema& schema, const Case& example, const Dimension& dimension,
                            int64_t size, Checks checks);

/// Indices count the elements along neighbouring dimensions, or an integer argument. This is the
/// least that any such count is in `after`, of those that were within `count` in `before`.
std::optional<int64_t> count_after(const Call& before, const Call& after, Range count);

/// `call` with each other value of each argument that selects a mode, as `reduction` and `keepdim`
/// do. The values come from those of `others` that lack what `call` lacks: batch norm crashes in
/// evaluation without statistics.
std::vector<Call> in_other_modes(const Call& call, std::span<const Call* const> others);

/// Gives `dtype` to the data tensors that have the lead tensor's.
void retype(const Schema& schema, Call& call, DType dtype);

}  // namespace shardcheck
