#include <algorithm>
#include <utility>

#include "mesh/decompose.h"
#include "search/moves/kinds.h"
#include "search/placements.h"
#include "search/roles.h"

namespace shardcheck::moves {
namespace {

/// A move of the mesh or the placements, after which each input keeps as many shares as it needs.
template <class Change>
Move placing(Change change) {
  return [change](Case& example) {
    change(example);
    for (size_t input = 0; input < example.shares.size(); ++input) {
      example.shares[input].resize(share_count(example.inputs[input], example.mesh));
    }
    return true;
  };
}

/// Drops the rank at `coordinate` along `axis`, and the shares that it held.
bool drop_rank(int axis, int coordinate, Case& example) {
  const Mesh old = example.mesh;
  std::vector<int64_t> sizes(old.sizes().begin(), old.sizes().end());
  --sizes[axis];
  example.mesh = Mesh(sizes);
  for (size_t input = 0; input < example.shares.size(); ++input) {
    const Layout& layout = example.inputs[input];
    if (!layout[axis].is_partial()) continue;
    Tensors kept;
    for (int rank = 0, next = 0; rank < old.ranks(); ++rank) {
      if (share_of(rank, layout, old) != next) continue;
      if (old.coordinate(rank, axis) != coordinate) kept.push_back(example.shares[input][next]);
      ++next;
    }
    example.shares[input] = std::move(kept);
  }
  return true;
}

}  // namespace

Moves fewer_calls(const Case& example, const Schema& /*schema*/) {
  Moves moves = {[](Case& alone) { return std::exchange(alone.program.earlier, {}).has_value(); }};
  for (size_t step = 0; step < example.program.steps.size(); ++step) {
    moves.emplace_back([step](Case& shorter) {
      std::vector<Program::Step>& steps = shorter.program.steps;
      steps.erase(steps.begin() + static_cast<ptrdiff_t>(step));
      return true;
    });
    moves.emplace_back([step](Case& plainer) {
      Program::Step& own = plainer.program.steps[step];
      own.name = own.family();
      return true;
    });
  }
  return moves;
}

Moves fewer_axes(const Case& example, const Schema& /*schema*/) {
  Moves moves;
  for (int axis = 0; example.mesh.axes() > 1 && axis < example.mesh.axes(); ++axis) {
    moves.push_back(placing([axis](Case& flat) {
      flat.mesh = Mesh{flat.mesh.size(axis)};
      for (Layout& layout : flat.inputs) layout = {layout[axis]};
    }));
  }
  return moves;
}

Moves plain_shards(const Case& /*example*/, const Schema& /*schema*/) {
  return {placing([](Case& example) {
    for (Layout& layout : example.inputs) {
      for (Placement& placement : layout) placement.split_factor = 1;
    }
  })};
}

Moves replicated_inputs(const Case& example, const Schema& /*schema*/) {
  Moves moves;
  for (size_t input = 0; input < example.inputs.size(); ++input) {
    moves.push_back(
        placing([input](Case& whole) { whole.inputs[input] = replicated(whole.mesh); }));
  }
  return moves;
}

Moves sums_for_partials(const Case& /*example*/, const Schema& /*schema*/) {
  return {placing([](Case& example) { example.inputs = with_sums(example.inputs); })};
}

Moves fewer_ranks(const Case& example, const Schema& /*schema*/) {
  // Of any three ranks, one is likely to have no part in a fault.
  constexpr int kRanksToTry = 3;
  Moves moves;
  for (int axis = 0; axis < example.mesh.axes(); ++axis) {
    const int ranks = example.mesh.size(axis);
    for (int last = 1; ranks > 2 && last <= (example.shares.empty() ? 1 : kRanksToTry); ++last) {
      moves.emplace_back([=](Case& fewer) { return drop_rank(axis, ranks - last, fewer); });
    }
  }
  return moves;
}

Moves plain_tensors(const Case& example, const Schema& /*schema*/) {
  Moves moves;
  for (size_t input = 0; input < example.call.tensors().size(); ++input) {
    moves.emplace_back([input](Case& plain) {
      TensorSpec& tensor = *plain.call.tensors()[input];
      tensor.strides.reset();
      if (is_float(tensor.dtype) && plain.shares.empty()) tensor.values.reset();
      return true;
    });
  }
  return moves;
}

void Mover::change_placement() {
  Inputs& inputs = example.inputs;
  if (inputs.empty()) return;
  const auto tensors = call.tensors();
  const auto owners = owners_of(call);
  const int64_t chosen = draw.below(inputs.size());
  const int64_t axis = draw.below(example.mesh.axes());
  // A replicated tensor can become anything without communication, so systems move it most readily.
  const bool replicate = !inputs[chosen][axis].is_replicate() && draw.flag();
  const Placement placement =
      replicate ? Placement::replicate() : draw.pick(placements_for(*tensors[chosen]));
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (owners[i] == owners[chosen] && can_take(*tensors[i], placement))
      inputs[i][axis] = placement;
  }
}

void Mover::change_mesh() {
  if (variation.meshes.empty()) return;
  const Mesh mesh = draw.pick(variation.meshes);
  if (example.inputs.empty() || mesh.axes() == example.mesh.axes()) example.mesh = mesh;
}

}  // namespace shardcheck::moves
