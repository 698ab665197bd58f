#pragma once

#include <array>
#include <vector>

#include "base/expected.h"
#include "op/draw.h"

namespace shardcheck::kernels {

/// One spatial dimension of an operator that slides a window over it or resizes it.
struct Axis {
  int64_t in = 1;
  int64_t out = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t dilation = 1;

  /// The input position under tap `tap` of window `window`. It may lie in the padding.
  int64_t source(int64_t window, int64_t tap) const {
    return window * stride - padding + tap * dilation;
  }
  /// From a window's first tap to its last.
  int64_t reach() const { return dilation * (kernel - 1) + 1; }
  /// How many windows fit. With `ceil_mode` the last one may hang over the end.
  int64_t window_count(bool ceil_mode = false) const;
  bool is_valid() const;
};

/// The trailing one to three dimensions of a tensor. Loops run over three axes, of which the
/// leading ones have size 1 if there are fewer dimensions, so one loop serves 1-d, 2-d and 3-d.
class Volume {
 public:
  static constexpr int kAxes = 3;

  /// Takes each axis's `in` and `out` from the last `ndim` sizes of `shape`.
  Volume(const Shape& shape, int ndim);

  /// The real axes.
  std::span<Axis> axes() { return std::span(axes_).last(ndim_); }
  std::span<const Axis> axes() const { return std::span(axes_).last(ndim_); }

  int64_t product(int64_t Axis::* size) const {
    return axes_[0].*size * axes_[1].*size * axes_[2].*size;
  }
  /// The number of volumes in a tensor of `shape`: batch times channels.
  int64_t planes(const Shape& shape) const { return numel(shape, 0, shape.size() - ndim_); }
  /// `shape` with `size` of each axis in place of its spatial sizes.
  Shape resized(Shape shape, int64_t Axis::* size = &Axis::out) const;

  /// Sets `field` of each axis from a list that has one value for each, or one for all.
  [[nodiscard]] bool assign(int64_t Axis::* field, Ints values);
  /// Assigns those four fields. False if a list or a value is invalid.
  [[nodiscard]] bool set_windows(Ints kernel, Ints stride, Ints padding, Ints dilation);
  bool is_valid() const;

  /// Calls `visit(position, a, b, c)` for each output element of a plane, with
  /// `describe(axis, coordinate)` for each of its coordinates.
  template <class Describe, class Visit>
  void for_each_output(Describe describe, Visit visit) const {
    int64_t position = 0;
    for (int64_t z = 0; z < axes_[0].out; ++z) {
      const auto depth = describe(axes_[0], z);
      for (int64_t y = 0; y < axes_[1].out; ++y) {
        const auto row = describe(axes_[1], y);
        for (int64_t x = 0; x < axes_[2].out; ++x) {
          visit(position++, depth, row, describe(axes_[2], x));
        }
      }
    }
  }

  /// The position of an element within an input plane.
  int64_t input_position(int64_t z, int64_t y, int64_t x) const {
    return (z * axes_[1].in + y) * axes_[2].in + x;
  }

  /// Calls `visit(tap, window, source)` for each tap of each window that is not in the padding.
  /// These are positions in a kernel, an output plane and an input plane.
  template <class Visit>
  void for_each_tap(Visit visit) const {
    for_each_tap_of(axes_[0], {}, [&](Tap depth) {
      for_each_tap_of(axes_[1], depth, [&](Tap row) {
        for_each_tap_of(axes_[2], row, [&](Tap at) { visit(at.tap, at.window, at.source); });
      });
    });
  }

 private:
  struct Tap {
    int64_t tap = 0;
    int64_t window = 0;
    int64_t source = 0;
  };

  template <class Visit>
  static void for_each_tap_of(const Axis& axis, Tap outer, Visit visit) {
    for (int64_t tap = 0; tap < axis.kernel; ++tap) {
      for (int64_t window = 0; window < axis.out; ++window) {
        const int64_t source = axis.source(window, tap);
        if (source < 0 || source >= axis.in) continue;
        visit(Tap{outer.tap * axis.kernel + tap, outer.window * axis.out + window,
                  outer.source * axis.in + source});
      }
    }
  }

  std::array<Axis, kAxes> axes_;
  int ndim_;
};

/// An input position along one axis, and its weight in an interpolated value.
struct Neighbour {
  int64_t position;
  double weight;
};

/// Whether `shape` is [batch,] channels and `ndim` spatial sizes, with only the batch empty.
Status check_image(const Shape& shape, int ndim);

/// Output element i of each plane is input element `source(axis, i)`, axis by axis.
template <class Source>
Tensor gather_planes(const Tensor& input, const Volume& volume, Source source) {
  Tensor result(input.dtype(), volume.resized(input.shape()));
  const auto in = input.data<Cell>();
  const auto out = result.data<Cell>();
  const int64_t planes = volume.planes(input.shape());
  const int64_t in_size = volume.product(&Axis::in);
  const int64_t out_size = volume.product(&Axis::out);
  volume.for_each_output(source, [&](int64_t to, int64_t z, int64_t y, int64_t x) {
    const int64_t from = volume.input_position(z, y, x);
    for (int64_t plane = 0; plane < planes; ++plane) {
      out[plane * out_size + to] = in[plane * in_size + from];
    }
  });
  return result;
}

/// A small [batch, channels, spatial...] shape, of which only the batch may be empty.
Shape draw_image(Draw& draw, int ndim);
/// The same, but at times without the batch dimension.
Shape draw_image_or_batch(Draw& draw, int ndim);

/// Windows that fit `shape`. Often they tile it, as they must for a spatial shard to be sound.
Volume draw_windows(Draw& draw, const Shape& shape, int ndim, bool dilated);

/// `field` of each axis, as an `int[]` argument.
Value list_of(const Volume& volume, int64_t Axis::* field);

}  // namespace shardcheck::kernels
