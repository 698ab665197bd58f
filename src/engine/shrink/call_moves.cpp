#include <algorithm>
#include <cmath>
#include <iterator>
#include <set>

#include "engine/shrink/witness.h"
#include "mesh/decompose.h"
#include "mesh/shards.h"

namespace shardcheck {
namespace {

/// Drops the rank at `coordinate` along `axis`, and the shares that it held.
Move dropping_rank(int axis, int coordinate) {
  return [=](Witness witness) -> std::optional<Witness> {
    const Mesh old = witness.mesh;
    std::vector<int64_t> sizes(old.sizes().begin(), old.sizes().end());
    --sizes[axis];
    witness.mesh = Mesh(sizes);
    for (size_t input = 0; input < witness.shares.size(); ++input) {
      const Layout& layout = witness.layouts[input];
      if (!layout[axis].is_partial()) continue;
      Tensors kept;
      for (int rank = 0, next = 0; rank < old.ranks(); ++rank) {
        if (share_of(rank, layout, old) != next) continue;
        if (old.coordinate(rank, axis) != coordinate) kept.push_back(witness.shares[input][next]);
        ++next;
      }
      witness.shares[input] = std::move(kept);
    }
    return witness;
  };
}

/// Takes dimensions of size `from` to size `to`. Equal sizes are likely linked, so they go
/// together.
struct Resize {
  int64_t from;
  int64_t to;
  /// If set, only the dimension that is this far from the end.
  std::optional<int> from_end;
  bool keeps_back;
  /// Whether integer arguments that equal `from`, or are multiples of it, follow.
  bool with_arguments;
};

/// An index range that spans resized dimensions narrows with them, since some kernels do not check.
void narrow_indices(const Resize& resize, TensorSpec& spec, Tensors& shares) {
  if (!spec.range || !is_integer(spec.dtype) || spec.range->high > kMaxElements) return;
  auto count = static_cast<int64_t>(spec.range->high) + 1;
  int64_t scale = 1;
  for (; count > 0 && count % resize.from == 0; count /= resize.from) scale *= resize.to;
  spec.range->high = static_cast<double>(count * scale - 1);
  spec.range->low = std::clamp(spec.range->low, -spec.range->high - 1, spec.range->high);
  if (shares.size() > 1) return;
  shares[0] = shares[0].clone();
  for (int64_t i = 0; i < shares[0].numel(); ++i) {
    if (spec.allows(shares[0].at(i))) continue;
    shares[0].set(i, std::clamp(shares[0].at(i), spec.range->low, spec.range->high));
  }
}

bool resize_arguments(const Resize& resize, Call& call) {
  // A multiple of a smaller size is likely to be one by chance.
  constexpr int64_t kLeastFactor = 16;
  bool changed = false;
  for (Argument& arg : call.args) {
    for_each_leaf(arg.value, [&](Value& leaf) {
      if (!leaf.is<int64_t>()) return;
      const int64_t size = leaf.as<int64_t>();
      const bool is_product = resize.from >= kLeastFactor && size > 0 && size % resize.from == 0;
      if (size != resize.from && !is_product) return;
      leaf = size / resize.from * resize.to;
      changed = true;
    });
  }
  return changed;
}

Move resizing(const Resize& resize) {
  return [=](Witness witness) -> std::optional<Witness> {
    bool changed = false;
    const auto specs = witness.call.tensors();
    for (size_t input = 0; input < specs.size(); ++input) {
      Shape& shape = specs[input]->shape;
      for (int dim = 0; dim < shape.size(); ++dim) {
        const int from_end = shape.size() - 1 - dim;
        if (shape[dim] != resize.from || resize.from_end.value_or(from_end) != from_end) continue;
        if (specs[input]->values) return std::nullopt;
        changed = true;
        shape[dim] = resize.to;
        for (Tensor& share : witness.shares[input]) {
          share = slice(share, dim, resize.keeps_back ? resize.from - resize.to : 0, resize.to);
        }
      }
      narrow_indices(resize, *specs[input], witness.shares[input]);
    }
    if (!changed || (resize.with_arguments && !resize_arguments(resize, witness.call))) {
      return std::nullopt;
    }
    return witness;
  };
}

/// Drops a last dimension of size 1 from every input that has one. Dropping any other would
/// renumber the rule's dimensions.
std::optional<Witness> drop_last_dim(Witness witness) {
  bool changed = false;
  const auto specs = witness.call.tensors();
  for (size_t input = 0; input < specs.size(); ++input) {
    Shape& shape = specs[input]->shape;
    if (shape.empty() || shape.back() != 1) continue;
    if (specs[input]->values || !fits(witness.layouts[input], shape.size() - 1))
      return std::nullopt;
    changed = true;
    shape.pop_back();
    for (Tensor& share : witness.shares[input]) share = share.reshaped(shape);
  }
  return changed ? std::optional(std::move(witness)) : std::nullopt;
}

/// Integers may be dimensions or codes, so only floats are simplified.
Move simplifying_scalar(size_t position, double value) {
  return [=](Witness witness) -> std::optional<Witness> {
    witness.call.args[position].value = value;
    return witness;
  };
}

}  // namespace

std::vector<Move> size_moves(const Witness& witness) {
  std::set<std::pair<int64_t, std::optional<int>>> sizes;
  for (const TensorSpec* spec : witness.call.tensors()) {
    // Fixed integers are offsets or pivots, which are valid only for the sizes that they came with.
    if (spec->values && is_integer(spec->dtype)) return {};
    for (int dim = 0; dim < spec->shape.size(); ++dim) {
      sizes.insert(
          {{spec->shape[dim], std::nullopt}, {spec->shape[dim], spec->shape.size() - 1 - dim}});
    }
  }
  std::vector<Move> moves;
  const int64_t ranks = witness.mesh.ranks();
  for (const auto& [from, from_end] : sizes) {
    // The least size that the ranks split as evenly as they do this one.
    const int64_t alike = from % ranks == 0 ? ranks : (ranks * ranks) - 1;
    for (const int64_t to : std::set<int64_t>{1, 2, 3, alike, from / 2, from - 2, from - 1}) {
      if (to < 1 || to >= from) continue;
      for (const bool with_arguments : {false, true}) {
        for (const bool keeps_back : {false, true}) {
          moves.push_back(resizing({from, to, from_end, keeps_back, with_arguments}));
        }
      }
    }
  }
  return moves;
}

std::vector<Move> call_moves(const Witness& witness) {
  std::vector<Move> moves;
  for (int axis = 0; axis < witness.mesh.axes(); ++axis) {
    // Of any three ranks, one is likely to have no part in the fault.
    const int ranks = witness.mesh.size(axis);
    for (int last = 1; ranks > 2 && last <= 3; ++last)
      moves.push_back(dropping_rank(axis, ranks - last));
  }
  std::ranges::move(size_moves(witness), std::back_inserter(moves));
  moves.emplace_back(drop_last_dim);
  for (size_t position = 0; position < witness.call.args.size(); ++position) {
    const Value& value = witness.call.args[position].value;
    if (!value.is<double>()) continue;
    // A small positive number is an epsilon, usually at its default, and 0 would be another case.
    if (value.number() > 0 && value.number() < 0.01) continue;
    for (const double simple : {0.0, 1.0, -1.0, 2.0}) {
      if (is_simpler(simple, value.number())) moves.push_back(simplifying_scalar(position, simple));
    }
  }
  return moves;
}

}  // namespace shardcheck
