#include "engine/judge/ties.h"

#include <vector>

namespace shardcheck {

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
    const int64_t found = row + index * inner;
    if (!is_same_value(wanted, source.at(found)) || taken[found]) return false;
    taken[found] = true;
  }
  return true;
}

}  // namespace shardcheck
