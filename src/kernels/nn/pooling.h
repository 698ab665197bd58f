#pragma once

#include "kernels/nn/spatial.h"

namespace shardcheck::kernels {

/// The input positions along one axis that a window covers.
struct Span {
  int64_t first;
  int64_t end;
  int64_t step;
  /// The window's length with the padding that it covers.
  int64_t padded_length;
};

using Window = std::array<Span, Volume::kAxes>;

/// Where the windows of a pooling operator lie.
class Pooling {
 public:
  /// Windows of one size. An empty `stride` stands for `kernel`.
  static Expected<Pooling> sliding(const Shape& shape, int ndim, Ints kernel, Ints stride,
                                   Ints padding, Ints dilation, bool ceil_mode);
  /// Windows that divide the input into `output_size` parts, and may overlap.
  static Expected<Pooling> adaptive(const Shape& shape, int ndim, Ints output_size);

  const Volume& volume() const { return volume_; }

  /// Calls `visit(position, plane_start, window)` for each element of the output. `plane_start` is
  /// where its plane starts in the input, whose shape is `shape`.
  template <class Visit>
  void for_each_window(const Shape& shape, Visit visit) const {
    const int64_t planes = volume_.planes(shape);
    const int64_t in_size = volume_.product(&Axis::in);
    const int64_t out_size = volume_.product(&Axis::out);
    if (planes == 0) return;
    volume_.for_each_output([&](const Axis& axis, int64_t index) { return span(axis, index); },
                            [&](int64_t position, Span z, Span y, Span x) {
                              for (int64_t plane = 0; plane < planes; ++plane) {
                                visit(plane * out_size + position, plane * in_size,
                                      Window{z, y, x});
                              }
                            });
  }

  /// Calls `visit` with each position of a plane that `window` covers.
  template <class Visit>
  void for_each_source(const Window& window, Visit visit) const {
    const auto& [depth, row, column] = window;
    for (int64_t z = depth.first; z < depth.end; z += depth.step) {
      for (int64_t y = row.first; y < row.end; y += row.step) {
        for (int64_t x = column.first; x < column.end; x += column.step) {
          visit(volume_.input_position(z, y, x));
        }
      }
    }
  }

 private:
  Pooling(const Volume& volume, bool adaptive) : volume_(volume), adaptive_(adaptive) {}

  Span span(const Axis& axis, int64_t index) const;

  Volume volume_;
  bool adaptive_;
};

/// A call's input shape, output shape and windows.
struct DrawnPooling {
  DrawnPooling(Draw& draw, int ndim, bool dilated);

  /// From `self` to `ceil_mode`.
  Value::List arguments(DType dtype) const;

  bool dilated;
  Shape input;
  Volume volume;
  bool ceil_mode;
  Shape output;
  Value stride;
};

/// An `output_size` for adaptive pooling, smaller or larger than the input.
Shape draw_output_size(Draw& draw, const Shape& input, int ndim);

template <int N>
Value::List adaptive_call(Draw& draw) {
  const Shape input = draw_image_or_batch(draw, N);
  return {tensor(input, draw.dtype(kFloatTypes)), draw_output_size(draw, input, N)};
}

}  // namespace shardcheck::kernels
