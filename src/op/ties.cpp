#include "op/ties.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

namespace shardcheck {

std::optional<int64_t> aten_tie_dim(const Schema& schema, const Call& call, size_t output) {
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
    return output == row.second && schema.name.starts_with(row.first);
  });
  if (!open) return std::nullopt;
  const Value* stable = call.find("stable");
  const Value* dim = call.find("dim");
  if ((stable != nullptr && *stable == Value(true)) || dim == nullptr || !dim->is<int64_t>()) {
    return std::nullopt;
  }
  return dim->as<int64_t>();
}

bool selects_same_values(const Tensor& source, int64_t dim, const Tensor& expected,
                         const Tensor& actual) {
  const auto axis = wrap_dim(dim, source.ndim());
  if (!axis || source.ndim() == 0 || source.numel() == 0) return false;
  const int64_t size = source.size(*axis);
  const int64_t inner = numel(source.shape(), *axis + 1, source.ndim());
  const int64_t picks = expected.numel() / (source.numel() / size);

  std::vector<bool> taken(source.numel());
  for (int64_t i = 0; i < expected.numel(); ++i) {
    const int64_t index = actual.data<int64_t>()[i];
    if (index < 0 || index >= size) return false;
    const int64_t row = i / (picks * inner) * size * inner + i % inner;
    const double wanted = source.at(row + expected.data<int64_t>()[i] * inner);
    const double found = source.at(row + index * inner);
    if (wanted != found && !(std::isnan(wanted) && std::isnan(found))) return false;
    if (taken[row + index * inner]) return false;
    taken[row + index * inner] = true;
  }
  return true;
}

}  // namespace shardcheck
