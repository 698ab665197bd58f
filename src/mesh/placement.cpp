#include "mesh/placement.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.h"

namespace shardcheck {
namespace {

constexpr std::array<std::string_view, 6> kReductionNames = {"sum", "avg",     "min",
                                                             "max", "product", "norm"};

}  // namespace

bool is_replicated(const Layout& layout) {
  return std::ranges::all_of(layout, &Placement::is_replicate);
}

bool has_shard(const Layout& layout) { return std::ranges::any_of(layout, &Placement::is_shard); }

bool has_partial(const Layout& layout) {
  return std::ranges::any_of(layout, &Placement::is_partial);
}

bool has_reduction(const Layout& layout, Reduction reduction) {
  return std::ranges::any_of(layout, [&](const Placement& placement) {
    return placement.is_partial() && placement.reduction == reduction;
  });
}

Placements placements_among(int ndim, DType dtype, std::span<const Reduction> kinds) {
  Placements all = {Placement::replicate()};
  for (int dim = 0; dim < ndim; ++dim) all.push_back(Placement::shard(dim));
  for (const Reduction kind : kinds) {
    const Placement partial = Placement::partial(kind);
    if (can_reduce(kind, dtype) && std::ranges::count(all, partial) == 0) all.push_back(partial);
  }
  return all;
}

std::string_view to_string(Reduction reduction) {
  return kReductionNames[static_cast<size_t>(reduction)];
}

std::optional<Reduction> find_reduction(std::string_view name) {
  const std::string plain = lowercase(trim(name));
  for (const Reduction reduction :
       {Reduction::Sum, Reduction::Avg, Reduction::Min, Reduction::Max, Reduction::Product}) {
    if (plain == to_string(reduction)) return reduction;
  }
  return std::nullopt;
}

std::string to_string(const Placement& placement) {
  if (placement.is_replicate()) return "R";
  if (placement.is_partial()) {
    return placement.reduction == Reduction::Norm
               ? fmt::format("_NormP({})", placement.order)
               : fmt::format("P({})", to_string(placement.reduction));
  }
  return placement.split_factor == 1
             ? fmt::format("S({})", placement.dim)
             : fmt::format("_S({}, {})", placement.dim, placement.split_factor);
}

std::string to_string(const Layout& layout) {
  const std::string items = join(layout, ", ", [](const Placement& p) { return to_string(p); });
  return layout.size() == 1 ? items : "[" + items + "]";
}

}  // namespace shardcheck
