#include "kernels/aten/pointwise.h"

namespace shardcheck::kernels {
namespace {

template <size_t N, size_t... I>
std::array<Elements, N> read(const std::array<Source, N>& sources, std::index_sequence<I...>) {
  return {Elements(sources[I].tensor, sources[I].dtype)...};
}

template <size_t N, size_t... I>
Walk<N + 1> walk_over(const Shape& shape, const std::array<Source, N>& sources,
                      std::index_sequence<I...>) {
  return broadcast_walk(shape, sources[I].tensor.shape()...);
}

/// Widens `shape` to that of all sources. Returns the first shape that does not fit, or null.
const Shape* broadcast_all(Shape& shape, std::span<const Source> sources) {
  for (const Source& source : sources) {
    if (!broadcast_with(shape, source.tensor.shape())) return &source.tensor.shape();
  }
  return nullptr;
}

}  // namespace

template <size_t N>
Aligned<N>::Aligned(const std::array<Source, N>& sources)
    : elements_(read(sources, std::make_index_sequence<N>())),
      shape_(sources[0].tensor.shape()),
      clash_(broadcast_all(shape_, std::span(sources).subspan(1))),
      walk_(walk_over(shape_, sources, std::make_index_sequence<N>())) {}

template class Aligned<1>;
template class Aligned<2>;
template class Aligned<3>;

Expected<Tensor> stored_as(DType dtype, Expected<Tensor> result) {
  if (!result) return result;
  if (!can_cast(result->dtype(), dtype)) return wrong_dtype(result->dtype(), dtype);
  return result->to(dtype);
}

}  // namespace shardcheck::kernels
