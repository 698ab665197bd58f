#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "op/draw.h"
#include "op/schema.h"
#include "search/case.h"
#include "search/roles.h"

namespace shardcheck {

/// What a move changes. A search names the aspects that its oracle lets change.
enum Aspect : uint16_t {
  /// The calls and steps around the case's own.
  kProgram = 1 << 0,
  /// How many mesh axes there are, and strided shards, which stand for an inner axis.
  kAxes = 1 << 1,
  kPlacements = 1 << 2,
  kRanks = 1 << 3,
  /// Flags, dims, strings, lists, optional tensors, and how a tensor lies in memory.
  kArguments = 1 << 4,
  kDTypes = 1 << 5,
  /// How many dimensions the tensors have.
  kDims = 1 << 6,
  kSizes = 1 << 7,
  kScalars = 1 << 8,
  /// Scalars, sizes and ranges that are far from those that people use.
  kExtremes = 1 << 9,
  kValues = 1 << 10,
  /// Sizes with more factors, as strided shards need.
  kFactors = 1 << 11,
};
using Aspects = unsigned;
inline constexpr Aspects kWholeCall = kArguments | kDTypes | kDims | kSizes | kScalars;
inline constexpr Aspects kEverything = ~0U;

/// What a kernel can be trusted to check. On any other mistake it might crash.
enum class Checks : uint8_t {
  /// As most backward kernels, which trust their callers.
  Nothing,
  DTypes,
  /// Sizes, dims and flags too, but not that offsets or pivots fit the tensors beside them.
  Shapes,
  Everything,
};

/// How a search varies its cases. Moves know nothing of the operator but its schema, so most
/// variants are for the kernel to reject.
struct Variation {
  const Schema& schema;
  Draw& draw;
  Aspects aspects = kWholeCall;
  Checks checks = Checks::Shapes;
  /// The dtypes that data tensors may take, and the meshes.
  std::span<const DType> dtypes = kRealTypes;
  std::vector<Mesh> meshes;
  KnownValues known;
  /// Numbers that the oracle cares about. Extreme scalars and sizes land on them and next to them.
  std::vector<double> landmarks;
  /// No tensor grows past this.
  int64_t most_elements = 400;
  /// After each move, the chance of another.
  double persistence = 0;
};

/// `example` after one or a few random moves; nothing if they lead nowhere. It must have no shares.
std::optional<Case> vary(const Case& example, Variation& variation);

/// One change to a case. False if it does not apply, and the case is then to be dropped.
using Move = std::function<bool(Case&)>;
using Moves = std::vector<Move>;

namespace moves {
struct Mover;
}

/// A row of the catalogue: the moves that change one thing. It has either function, or both.
///
/// `vary` calls `mend` after a random move, and drops the case if its placements no longer fit. A
/// simplifying move does all that itself: it keeps `inputs`, `shares` and dim arguments in step
/// with the tensors. No two of those may undo each other.
struct MoveKind {
  Aspect aspect;
  /// All its moves that make a case simpler, the boldest first.
  Moves (*simplify)(const Case&, const Schema&) = nullptr;
  /// A random move in any direction, how often it is tried, and what the kernel must check.
  void (moves::Mover::*vary)() = nullptr;
  int weight = 1;
  Checks checks = Checks::Nothing;
};

/// In the order in which a case is simplified.
std::span<const MoveKind> move_catalogue();

}  // namespace shardcheck
