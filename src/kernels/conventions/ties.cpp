#include <algorithm>
#include <array>
#include <utility>

#include "kernels/conventional.h"

namespace shardcheck::kernels {

std::optional<int64_t> ConventionalOperator::tie_dim(const Call& call, size_t output) const {
  constexpr std::array<std::pair<std::string_view, size_t>, 7> kIndexOutputs = {{
      {"aten.argsort.", 0},
      {"aten.sort.", 1},
      {"aten.topk.", 1},
      {"aten.kthvalue.", 1},
      {"aten.median.", 1},
      {"aten.nanmedian.", 1},
      {"aten.mode.", 1},
  }};
  const bool open = std::ranges::any_of(kIndexOutputs, [&](const auto& row) {
    return output == row.second && name().starts_with(row.first);
  });
  if (!open) return std::nullopt;
  const Value* stable = call.find("stable");
  const Value* dim = call.find("dim");
  if ((stable != nullptr && *stable == Value(true)) || dim == nullptr || !dim->is<int64_t>()) {
    return std::nullopt;
  }
  return dim->as<int64_t>();
}

}  // namespace shardcheck::kernels
