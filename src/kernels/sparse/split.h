#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "kernels/definition.h"
#include "mesh/shards.h"

namespace shardcheck::kernels {

// A sparse operator's tensors are packed, so their own dimensions are not the ones that people
// shard. Each operator therefore reads its arguments into a *problem*, which has `evaluate()`.
// Its rewrites cut the problem.

/// A rank's place along one mesh axis.
struct Share {
  int ranks;
  int index;

  Extent of(int64_t size) const { return chunk(size, ranks, index); }
};

/// Where the slices of a rank's 2-d output belong in the full one.
struct Origin {
  int dim;
  std::vector<int64_t> positions;
};

/// One way to shard a problem.
template <class Problem>
struct Split {
  std::string_view name;
  /// The placements that it stands for. The sharded inputs are seen with `ndim` dimensions.
  std::vector<Placement> (*pattern)(const Call&) = nullptr;
  int ndim = 1;
  /// Reduces the problem to one rank's share.
  void (*cut)(Problem&, Share) = nullptr;
  /// Gives an origin if the ranks' outputs are uneven or out of order. They are then put back in
  /// order and dealt out as an ordinary shard, as TorchRec's all-to-all does.
  std::optional<Origin> (*origin)(const Problem&) = nullptr;
};

struct Piece {
  Tensor output;
  std::optional<Origin> origin;
};

/// A rank's output, from its inputs and its share along each mesh axis that cuts the problem.
using Solver = std::function<Expected<Piece>(TensorList, std::span<const Share>)>;

/// The mesh kernel of a split. It declines a rule that shards its inputs unlike `pattern`.
MeshKernel distribute_split(const Distribution& distribution, const std::vector<Placement>& pattern,
                            Solver solver);

/// The kernel that evaluates the problem which `Read` makes of its arguments.
template <auto Read>
Function kernel_of() {
  return []<class Problem, class... Params>(Expected<Problem> (*)(Params...)) {
    return +[](Params... params) { return Read(params...).and_then(&Problem::evaluate); };
  }(Read);
}

/// The rewrite in which each rank reads the problem, cuts it by `How` and evaluates what is left.
template <auto Read, const auto& How>
constexpr Rewrite rewrite_of() {
  return {
      .name = How.name,
      .schemes =
          [](const Call& call) { return std::vector<std::vector<Placement>>{How.pattern(call)}; },
      .distribute =
          [](const Operator& /*op*/, const Distribution& distribution) {
            Solver solver = [slots = slots_of(distribution.call)](
                                TensorList inputs,
                                std::span<const Share> shares) -> Expected<Piece> {
              auto problem = call_unpacked(Read, slots, inputs);
              if (!problem) return reject(problem.error());
              for (const Share& share : shares) How.cut(*problem, share);
              Expected<Tensor> output = problem->evaluate();
              if (!output) return reject(output.error());
              return Piece{*output, How.origin == nullptr ? std::nullopt : How.origin(*problem)};
            };
            return distribute_split(distribution, How.pattern(distribution.call),
                                    std::move(solver));
          },
      .logical_ndim =
          [](const Call& call, size_t input) {
            return How.pattern(call)[input].is_shard() ? std::optional(How.ndim) : std::nullopt;
          }};
}

/// A pattern that shards the named inputs on `dim`, where they are present and not empty.
std::vector<Placement> sharding(const Call& call, std::initializer_list<std::string_view> names,
                                int dim);

}  // namespace shardcheck::kernels
