#include <algorithm>
#include <cmath>

#include "kernels/families.h"
#include "kernels/nn/spatial.h"
#include "kernels/support/checks.h"

namespace shardcheck::kernels {
namespace {

/// The sizes before and after, and the factors if the call gave those.
class Resize {
 public:
  static Expected<Resize> plan(const Shape& shape, int ndim, std::optional<Ints> sizes,
                               std::optional<Floats> factors) {
    if (shape.size() != ndim + 2) return reject("the input has the wrong number of dims");
    if (const Status image = check_image(shape, ndim); !image) return reject(image.error());
    if (sizes.has_value() == factors.has_value()) {
      return reject("give one of output_size and scale_factors");
    }
    if ((sizes ? std::ssize(*sizes) : std::ssize(*factors)) != ndim) {
      return reject("give one size or factor for each spatial dimension");
    }
    Resize resize(Volume(shape, ndim), factors.value_or(Floats()));
    for (int i = 0; i < ndim; ++i) {
      Axis& axis = resize.volume_.axes()[i];
      axis.out =
          sizes ? (*sizes)[i] : truncate_to_integer(static_cast<double>(axis.in) * (*factors)[i]);
      if (axis.out < 1) return reject("output sizes must be positive");
    }
    return resize;
  }

  const Volume& volume() const { return volume_; }

  /// Input positions for each output position along one of `volume()`'s axes.
  double step(const Axis& axis) const {
    const auto index = &axis - volume_.axes().data();
    if (index >= 0 && !factors_.empty()) return 1 / factors_[index];
    return static_cast<double>(axis.in) / static_cast<double>(axis.out);
  }

 private:
  Resize(const Volume& volume, Floats factors) : volume_(volume), factors_(factors) {}

  Volume volume_;
  Floats factors_;
};

template <int N>
Expected<Tensor> upsample_nearest(const Tensor& input, std::optional<Ints> sizes,
                                  std::optional<Floats> factors) {
  const auto resize = Resize::plan(input.shape(), N, sizes, factors);
  if (!resize) return reject(resize.error());
  if (!is_float(input.dtype()) && input.dtype() != DType::UInt8) return unsupported(input.dtype());
  return gather_planes(input, resize->volume(), [&](const Axis& axis, int64_t index) {
    // ATen finds the source in float32, and that decides which side a boundary falls on.
    const float source = static_cast<float>(index) * static_cast<float>(resize->step(axis));
    return std::min(static_cast<int64_t>(source), axis.in - 1);
  });
}

using Blend = InlineVector<Neighbour, 2>;

Blend blend(const Axis& axis, int64_t index, double step, bool align_corners) {
  if (axis.in == axis.out) return {{index, 1}};

  const auto at = static_cast<double>(index);
  const double corner_step =
      static_cast<double>(axis.in - 1) / static_cast<double>(std::max<int64_t>(axis.out - 1, 1));
  const double source = align_corners ? corner_step * at : std::max(step * (at + 0.5) - 0.5, 0.0);
  // ATen picks the neighbours in float32, whatever the dtype.
  const int64_t low = std::min(static_cast<int64_t>(static_cast<float>(source)), axis.in - 1);
  const double fraction = std::clamp(source - static_cast<double>(low), 0.0, 1.0);
  return {{low, 1 - fraction}, {std::min(low + 1, axis.in - 1), fraction}};
}

template <int N>
Expected<Tensor> upsample_linear(const Tensor& input, std::optional<Ints> sizes, bool align_corners,
                                 std::optional<Floats> factors) {
  const auto resize = Resize::plan(input.shape(), N, sizes, factors);
  if (!resize) return reject(resize.error());
  if (!is_float(input.dtype())) return unsupported(input.dtype());
  const Volume& volume = resize->volume();
  Tensor result = Tensor::zeros(input.dtype(), volume.resized(input.shape()));
  const int64_t planes = volume.planes(input.shape());
  const auto accumulate = [&, in = input.data<double>(), out = result.data<double>(),
                           in_size = volume.product(&Axis::in),
                           out_size = volume.product(&Axis::out)](int64_t to, int64_t from,
                                                                  double weight) {
    for (int64_t plane = 0; plane < planes; ++plane) {
      out[plane * out_size + to] += weight * in[plane * in_size + from];
    }
  };
  volume.for_each_output(
      [&](const Axis& axis, int64_t index) {
        return blend(axis, index, resize->step(axis), align_corners);
      },
      [&](int64_t to, const Blend& depths, const Blend& rows, const Blend& columns) {
        for (const Neighbour& z : depths) {
          for (const Neighbour& y : rows) {
            for (const Neighbour& x : columns) {
              accumulate(to, volume.input_position(z.position, y.position, x.position),
                         z.weight * y.weight * x.weight);
            }
          }
        }
      });
  return narrowed(std::move(result));
}

template <int N, bool Linear>
Value::List upsample_call(Draw& draw) {
  Shape shape = draw_image(draw, N);
  for (const int dim : {0, 1}) shape[dim] = std::min<int64_t>(shape[dim], 3);
  const bool by_factor = draw.flag();
  Value::List scales(N);
  for (int i = 0; i < N; ++i) {
    const int64_t size = shape[2 + i];
    scales[i] = draw.between(1, 2 * size);
    if (by_factor) scales[i] = draw.pick({size > 1 ? 0.5 : 3.0, 1.0, 1.5, 1.7, 2.0});
  }
  const DType dtype = !Linear && draw.one_in(8) ? DType::UInt8 : draw.dtype(kFloatTypes);
  Value::List args(Linear ? 4 : 3);
  args[0] = tensor(shape, dtype);
  (by_factor ? args.back() : args[1]) = std::move(scales);
  if (Linear) args[2] = draw.flag();
  return args;
}

}  // namespace

Table upsample_family() {
  return {
      {"aten::upsample_nearest1d.vec(Tensor input, SymInt[]? output_size, "
       "float[]? scale_factors) -> Tensor",
       upsample_nearest<1>, upsample_call<1, false>},
      {"aten::upsample_nearest2d.vec(Tensor input, SymInt[]? output_size, "
       "float[]? scale_factors) -> Tensor",
       upsample_nearest<2>, upsample_call<2, false>},
      {"aten::upsample_nearest3d.vec(Tensor input, SymInt[]? output_size, "
       "float[]? scale_factors) -> Tensor",
       upsample_nearest<3>, upsample_call<3, false>},
      {"aten::upsample_linear1d.vec(Tensor input, SymInt[]? output_size, bool align_corners, "
       "float[]? scale_factors) -> Tensor",
       upsample_linear<1>, upsample_call<1, true>},
      {"aten::upsample_bilinear2d.vec(Tensor input, SymInt[]? output_size, bool align_corners, "
       "float[]? scale_factors) -> Tensor",
       upsample_linear<2>, upsample_call<2, true>},
      {"aten::upsample_trilinear3d.vec(Tensor input, SymInt[]? output_size, bool align_corners, "
       "float[]? scale_factors) -> Tensor",
       upsample_linear<3>, upsample_call<3, true>},
  };
}

}  // namespace shardcheck::kernels
