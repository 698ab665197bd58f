#pragma once

#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

#include "mesh/placement.h"
#include "op/call.h"
#include "search/program.h"

namespace shardcheck {

/// One layout for each tensor input of a call.
using Inputs = std::vector<Layout>;

/// What a search varies, shrinks and describes: a bound call on a mesh.
struct Case {
  Call call;
  Mesh mesh;
  /// Empty while the oracle chooses the placements.
  Inputs inputs;
  /// `shares[input]`: its uncut Partial shares in the order of `share_of`, or else its full value.
  /// Any shares are a split of something, so a move may change one and leave the others. Empty
  /// while the oracle draws the values.
  std::vector<Tensors> shares;
  Program program;

  bool operator==(const Case&) const = default;
};

/// A key that tells a case from those with another call, mesh or placements.
std::string identity_of(const Case& example);

/// Whether the call's tensors have the dimensions and the dtypes for these layouts.
bool suits(const Call& call, const Inputs& inputs);
bool can_take(const TensorSpec& tensor, const Placement& placement);

/// The full value of each input of a case with shares. Nothing if a dtype cannot hold one exactly,
/// or if one leaves its range or its fixed values.
std::optional<Tensors> full_inputs(const Case& example);
/// `locals[input][rank]` of a case with shares.
std::vector<Tensors> locals_of(const Case& example);

/// As RapidCheck shows a counterexample.
std::ostream& operator<<(std::ostream& out, const Case& example);

}  // namespace shardcheck
