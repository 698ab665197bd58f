#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "engine/verdict.h"

namespace shardcheck {

/// A counterexample in the form that is easy to change: each input as its uncut shares. Any shares
/// are a split of something, so a change never has to keep them in step.
struct Witness {
  /// With the ranges and fixed values that bind the inputs.
  Call call;
  Mesh mesh;
  /// The layout by which each input is handed out.
  std::vector<Layout> layouts;
  /// `shares[input]`, in the order of `share_of`.
  std::vector<Tensors> shares;
};

/// A change that may make a witness simpler. Nothing if it does not apply or changes nothing.
using Move = std::function<std::optional<Witness>(const Witness&)>;

/// Changes that take values toward 0 and 1, the broadest first.
std::vector<Move> value_moves(const Witness& witness);
/// Changes that make sizes smaller.
std::vector<Move> size_moves(const Witness& witness);
/// Changes that make the mesh, the shapes and the scalars smaller.
std::vector<Move> call_moves(const Witness& witness);

/// Whether `a` is easier to read than `b`: 0, 1, -1, whole numbers, fractions, and last NaN.
bool is_simpler(double a, double b);

}  // namespace shardcheck
