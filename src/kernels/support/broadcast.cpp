#include "kernels/support/broadcast.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "kernels/support/walk.h"

namespace shardcheck::kernels {

bool broadcasts_to(const Shape& from, const Shape& to) {
  if (from.size() > to.size()) return false;
  int dim = to.size() - from.size();
  return std::ranges::all_of(from, [&](int64_t size) { return size == to[dim++] || size == 1; });
}

Tensor expanded(const Tensor& tensor, const Shape& shape) {
  if (tensor.shape() == shape) return tensor;
  Tensor result(tensor.dtype(), shape);
  const Cell* in = tensor.data<Cell>().data();
  Cell* out = result.data<Cell>().data();
  broadcast_walk(shape, tensor.shape()).for_each([=](auto at) { out[at[0]] = in[at[1]]; });
  return result;
}

Rejection mismatch(const Shape& a, const Shape& b) {
  return reject(
      fmt::format("shapes [{}] and [{}] do not match", fmt::join(a, ", "), fmt::join(b, ", ")));
}

}  // namespace shardcheck::kernels
