#include <algorithm>
#include <cmath>

#include "kernels/families.h"
#include "kernels/nn/spatial.h"
#include "kernels/support/checks.h"

namespace shardcheck::kernels {
namespace {

enum class Interpolation : uint8_t { Bilinear, Nearest, Bicubic };
enum class Outside : uint8_t { Zeros, Border, Reflection };

/// A pixel outside the image is -1, and reads as 0.
using Taps = InlineVector<Neighbour, 4>;

/// The weight of a pixel at `distance`, by cubic convolution with ATen's constant.
double cubic_weight(double distance) {
  constexpr double kA = -0.75;
  if (distance <= 1) return ((kA + 2) * distance - (kA + 3)) * distance * distance + 1;
  return kA * (((distance - 5) * distance + 8) * distance - 4);
}

/// Turns a coordinate in [-1, 1] into pixels along one axis.
struct Sampler {
  Interpolation interpolation;
  Outside outside;
  bool align_corners;
  DType dtype;
  double size;

  Taps taps(double coordinate) const {
    const double position = align_corners ? rounded(rounded(coordinate + 1) * (size - 1) / 2)
                                          : rounded(rounded(coordinate + 1) * size / 2 - 0.5);
    if (interpolation == Interpolation::Bicubic) {
      Taps taps;
      for (const double offset : {-1, 0, 1, 2}) {
        const double pixel = std::floor(position) + offset;
        taps.push_back(tap(folded(pixel), cubic_weight(std::abs(position - pixel))));
      }
      return taps;
    }
    const double inside = folded(position);
    if (interpolation == Interpolation::Nearest) return {tap(std::nearbyint(inside), 1)};
    const double low = std::floor(inside);
    return {tap(low, 1 - (inside - low)), tap(low + 1, inside - low)};
  }

  /// The nearest pixel depends on how ATen rounds a position; an interpolated value hardly does.
  double rounded(double value) const {
    return interpolation == Interpolation::Nearest && !is_half(dtype) ? narrow(value, dtype)
                                                                      : value;
  }

  Neighbour tap(double pixel, double weight) const {
    return {pixel >= 0 && pixel < size ? static_cast<int64_t>(pixel) : -1, weight};
  }

  double folded(double position) const {
    if (outside == Outside::Zeros) return position;
    if (outside == Outside::Reflection) {
      const double edge = align_corners ? 0 : -0.5;
      const double period = 2 * (align_corners ? size - 1 : size);
      const double phase = period == 0 ? 0 : std::fmod(rounded(std::abs(position - edge)), period);
      position = std::min(phase, period - phase) + edge;
    }
    // NaN goes to 0, as in ATen.
    return std::min(size - 1, std::max(0.0, position));
  }
};

double sample(const double* plane, int64_t width, const Taps& rows, const Taps& columns) {
  double sum = 0;
  for (const Neighbour& y : rows) {
    for (const Neighbour& x : columns) {
      const double value =
          y.position < 0 || x.position < 0 ? 0 : plane[y.position * width + x.position];
      sum += value * y.weight * x.weight;
    }
  }
  return sum;
}

Expected<Tensor> grid_sampler_2d(const Tensor& input, const Tensor& grid, int64_t interpolation,
                                 int64_t outside, bool align_corners) {
  if (input.ndim() != 4 || grid.ndim() != 4 || grid.size(3) != 2 || grid.size(0) != input.size(0)) {
    return reject("input must be [N, C, H, W] and grid [N, rows, columns, 2]");
  }
  const int64_t pixels = input.size(2) * input.size(3);
  if (pixels == 0) return reject("a spatial dimension is empty");
  if (std::min(interpolation, outside) < 0 || std::max(interpolation, outside) > 2) {
    return reject("interpolation_mode and padding_mode must be 0, 1 or 2");
  }
  const DType dtype = input.dtype();
  if (!is_float(dtype)) return unsupported(dtype);
  if (grid.dtype() != dtype) return wrong_dtype(dtype, grid.dtype());

  const auto sampler = [&](int dim) {
    return Sampler{static_cast<Interpolation>(interpolation), static_cast<Outside>(outside),
                   align_corners, dtype, static_cast<double>(input.size(dim))};
  };
  const int64_t channels = input.size(1);
  const int64_t points = grid.size(1) * grid.size(2);
  Tensor result(dtype, {input.size(0), channels, grid.size(1), grid.size(2)});
  for (int64_t point = 0; point < grid.size(0) * points; ++point) {
    const Taps columns = sampler(3).taps(grid.data<double>()[2 * point]);
    const Taps rows = sampler(2).taps(grid.data<double>()[2 * point + 1]);
    const int64_t first = point / points * channels;
    for (int64_t plane = first; plane < first + channels; ++plane) {
      result.data<double>()[plane * points + point % points] =
          sample(&input.data<double>()[plane * pixels], input.size(3), rows, columns);
    }
  }
  return narrowed(std::move(result));
}

Value::List grid_sampler_call(Draw& draw) {
  const Shape image = draw_image(draw, 2);
  const DType dtype = draw.dtype(kFloatTypes);
  const Shape grid{image[0], draw.between(1, 3), draw.between(1, 4), 2};
  const double reach = draw.flag() ? 1 : 2;
  return {tensor(image, dtype), tensor(grid, dtype, -reach, reach), draw.below(3), draw.below(3),
          draw.flag()};
}

}  // namespace

Table grid_sampler_family() {
  return {
      {"aten::grid_sampler_2d(Tensor input, Tensor grid, int interpolation_mode, "
       "int padding_mode, bool align_corners) -> Tensor",
       grid_sampler_2d, grid_sampler_call},
  };
}

}  // namespace shardcheck::kernels
