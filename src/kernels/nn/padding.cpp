#include <algorithm>

#include "kernels/families.h"
#include "kernels/nn/spatial.h"
#include "kernels/support/checks.h"

namespace shardcheck::kernels {
namespace {

enum class Border : uint8_t { Reflect, Replicate };

/// `padding` has a pair for each dimension, from the last one back. A negative width crops.
template <int N, Border Kind>
Expected<Tensor> pad(const Tensor& self, Ints padding) {
  if (padding.size() != 2 * size_t{N}) return reject("padding needs two widths for each dimension");
  if (const Status image = check_image(self.shape(), N); !image) return reject(image.error());
  if (self.dtype() == DType::Bool) return unsupported(self.dtype());
  Volume volume(self.shape(), N);
  for (Axis& axis : volume.axes()) {
    const auto widths = padding.last(2);
    padding = padding.first(padding.size() - 2);
    if (Kind == Border::Reflect && std::max(widths[0], widths[1]) >= axis.in) {
      return reject("padding must be less than the dimension's size");
    }
    axis.padding = widths[0];
    axis.out = axis.in + widths[0] + widths[1];
    if (axis.out < 0 || std::min(widths[0], widths[1]) < -kMaxElements)
      return reject("padding crops more than the input");
  }
  if (volume.product(&Axis::out) == 0) return reject("padding crops the whole input");
  return gather_planes(self, volume, [](const Axis& axis, int64_t index) {
    const int64_t source = index - axis.padding;
    const int64_t nearest = std::clamp<int64_t>(source, 0, axis.in - 1);
    return Kind == Border::Reflect ? 2 * nearest - source : nearest;
  });
}

template <int N, Border Kind>
Value::List pad_call(Draw& draw) {
  const Shape shape = draw_image_or_batch(draw, N);
  Shape padding;
  for (int back = 1; back <= N; ++back) {
    const int64_t size = shape[shape.size() - back];
    const int64_t widest =
        std::min<int64_t>(Kind == Border::Reflect ? size - 1 : 3, N == 3 ? 1 : 3);
    const bool untouched = draw.one_in(3);
    for (int side = 0; side < 2; ++side) {
      padding.push_back(untouched ? 0 : draw.between(size > 2 ? -1 : 0, widest));
    }
  }
  return {tensor(shape, draw.dtype(kNumberTypes)), padding};
}

template <int N, Border Kind>
Definition row(std::string_view schema) {
  return {schema, pad<N, Kind>, pad_call<N, Kind>};
}

}  // namespace

Table padding_family() {
  using enum Border;
  return {
      row<1, Reflect>("aten::reflection_pad1d(Tensor self, SymInt[2] padding) -> Tensor"),
      row<2, Reflect>("aten::reflection_pad2d(Tensor self, SymInt[4] padding) -> Tensor"),
      row<3, Reflect>("aten::reflection_pad3d(Tensor self, SymInt[6] padding) -> Tensor"),
      row<1, Replicate>("aten::replication_pad1d(Tensor self, SymInt[2] padding) -> Tensor"),
      row<2, Replicate>("aten::replication_pad2d(Tensor self, SymInt[4] padding) -> Tensor"),
      row<3, Replicate>("aten::replication_pad3d(Tensor self, SymInt[6] padding) -> Tensor"),
  };
}

}  // namespace shardcheck::kernels
