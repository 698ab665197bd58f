#pragma once

#include <optional>
#include <span>
#include <vector>

#include "engine/open.h"

namespace shardcheck::rules {

/// How far a call may stray from those that its operator's generator or samples give.
struct Reach {
  /// Whether shapes and integer arguments change too. Most such calls are invalid, so this is for
  /// kernels that are known to check their arguments.
  bool wild = false;
  /// Numbers that a guard mentions. Scalars and sizes move onto them and next to them.
  std::vector<double> landmarks;
};

/// Mends a changed call: indices whose dimension has a new size get its range. False if the call is
/// of no use, or has grown past `most_elements` in a tensor.
bool repair(Call& call, const Call& original, int64_t most_elements);

/// `instance` with up to three things changed, such as a scalar, a dtype, a range or the mesh.
/// The kernel may well reject it.
Instance vary(const Schema& schema, const Instance& instance, const Settings& settings,
              const Reach& reach, Draw& draw);

/// The call with now and then a 0-D int64 in the place of an integer tensor. The kernel may reject
/// it.
Instance prone_to_wrap(Instance instance, Draw& draw);

/// Every way to give the first few of `instances` sizes from 1 to 4, on each of their meshes,
/// smallest first. Dimensions of equal size stay equal.
std::vector<Instance> small_instances(const Schema& schema, std::span<const Instance> instances);

/// The results of one run, for their number and shapes. Nothing if the call is rejected.
std::optional<Tensors> results_of(const Operator& op, const Call& call);

}  // namespace shardcheck::rules
