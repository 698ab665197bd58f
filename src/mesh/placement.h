#pragma once

#include <algorithm>
#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/inline_vector.h"
#include "mesh/mesh.h"
#include "tensor/dtype.h"

namespace shardcheck {

/// How Partial shares give the full value. On bools, Sum and Max are or; Product and Min are and.
/// Norm is DTensor's `_NormPartial`: (sum of share^order)^(1/order).
enum class Reduction : uint8_t { Sum, Avg, Min, Max, Product, Norm };

/// How one mesh axis holds a tensor.
struct Placement {
  enum class Kind : uint8_t { Replicate, Shard, Partial };

  Kind kind = Kind::Replicate;
  Reduction reduction = Reduction::Sum;
  /// Negative only in a rule that has not met its tensors yet.
  int16_t dim = 0;
  /// Above 1 for a strided shard.
  int32_t split_factor = 1;
  double order = 0;

  static constexpr Placement replicate() { return {}; }
  static constexpr Placement shard(int dim, int split_factor = 1) {
    return {.kind = Kind::Shard, .dim = static_cast<int16_t>(dim), .split_factor = split_factor};
  }
  static constexpr Placement partial(Reduction reduction, double order = 0) {
    return {.kind = Kind::Partial, .reduction = reduction, .order = order};
  }

  bool is_replicate() const { return kind == Kind::Replicate; }
  bool is_shard() const { return kind == Kind::Shard; }
  bool is_partial() const { return kind == Kind::Partial; }

  auto operator<=>(const Placement&) const = default;
};

/// One placement for each mesh axis, outermost first.
using Layout = InlineVector<Placement, kMaxMeshDims>;

inline std::partial_ordering operator<=>(const Layout& a, const Layout& b) {
  return std::lexicographical_compare_three_way(a.begin(), a.end(), b.begin(), b.end());
}

inline Layout replicated(const Mesh& mesh) {
  return Layout::filled(mesh.axes(), Placement::replicate());
}

bool is_replicated(const Layout& layout);
bool has_shard(const Layout& layout);
bool has_partial(const Layout& layout);
bool has_reduction(const Layout& layout, Reduction reduction);
inline bool picks_a_share(const Layout& layout) {
  return has_reduction(layout, Reduction::Min) || has_reduction(layout, Reduction::Max);
}

/// Whether equal shares reduce to themselves, so that a replicated tensor is such a Partial too.
constexpr bool keeps_replicas(Reduction reduction, DType dtype) {
  return dtype == DType::Bool || reduction == Reduction::Avg || reduction == Reduction::Min ||
         reduction == Reduction::Max;
}

/// Whether shares of this dtype can be reduced this way: integers have no average, and complex
/// numbers no order.
constexpr bool can_reduce(Reduction reduction, DType dtype) {
  if (is_complex(dtype)) return reduction == Reduction::Sum || reduction == Reduction::Avg;
  return is_float(dtype) || (reduction != Reduction::Avg && reduction != Reduction::Norm);
}

/// The Partials that discovery tries by default, and that `any` stands for in a general rule.
inline constexpr std::array kUsualKinds = {Reduction::Sum, Reduction::Avg, Reduction::Min,
                                           Reduction::Max};

/// It has room for R, each shard and each kind of Partial.
using Placements = InlineVector<Placement, kMaxDims + 7>;

/// R, a shard of each of `ndim` dimensions, and once each of `kinds` that `dtype` has.
Placements placements_among(int ndim, DType dtype, std::span<const Reduction> kinds);

std::string_view to_string(Reduction reduction);
/// "sum", "avg", "min", "max" or "product", in any letter case.
std::optional<Reduction> find_reduction(std::string_view name);

/// "R", "S(0)", "_S(0, 2)", "P(sum)" or "_NormP(2)".
std::string to_string(const Placement& placement);
/// A lone placement as it is, more in brackets.
std::string to_string(const Layout& layout);

}  // namespace shardcheck
