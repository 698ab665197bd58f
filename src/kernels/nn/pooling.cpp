#include "kernels/nn/pooling.h"

#include <algorithm>

namespace shardcheck::kernels {

Expected<Pooling> Pooling::sliding(const Shape& shape, int ndim, Ints kernel, Ints stride,
                                   Ints padding, Ints dilation, bool ceil_mode) {
  if (const Status image = check_image(shape, ndim); !image) return reject(image.error());
  Volume volume(shape, ndim);
  if (!volume.set_windows(kernel, stride.empty() ? kernel : stride, padding, dilation)) {
    return reject("kernel_size, stride, padding or dilation is invalid");
  }
  for (Axis& axis : volume.axes()) {
    if (axis.padding > axis.kernel / 2) return reject("padding is more than half the kernel");
    axis.out = axis.window_count(ceil_mode);
    if (axis.out < 1) return reject("the input is smaller than the kernel");
  }
  return Pooling(volume, false);
}

Expected<Pooling> Pooling::adaptive(const Shape& shape, int ndim, Ints output_size) {
  if (shape.size() != ndim + 1 && shape.size() != ndim + 2) {
    return reject("the input has the wrong number of dims");
  }
  Volume volume(shape, ndim);
  // ATen takes a 1-d pooling to one element for a mean, which may be of nothing.
  const bool is_mean = ndim == 1 && output_size.size() == 1 && output_size[0] == 1;
  if (volume.product(&Axis::in) == 0 && !is_mean) return reject("a spatial dimension is empty");
  if (std::ssize(output_size) != ndim || !is_valid_shape(output_size) ||
      !volume.assign(&Axis::out, output_size)) {
    return reject("output_size is invalid");
  }
  return Pooling(volume, true);
}

Span Pooling::span(const Axis& axis, int64_t index) const {
  if (adaptive_) {
    const int64_t first = index * axis.in / axis.out;
    const int64_t end = ((index + 1) * axis.in + axis.out - 1) / axis.out;
    return {first, end, 1, end - first};
  }
  const int64_t start = axis.source(index, 0);
  const int64_t end = std::min(start + axis.reach(), axis.in + axis.padding);
  int64_t first = start;
  while (first < 0) first += axis.dilation;
  return {first, std::min(end, axis.in), axis.dilation, end - start};
}

DrawnPooling::DrawnPooling(Draw& draw, int ndim, bool dilated)
    : dilated(dilated),
      input(draw_image_or_batch(draw, ndim)),
      volume(draw_windows(draw, input, ndim, dilated)),
      ceil_mode(draw.one_in(3)),
      stride(list_of(volume, &Axis::stride)) {
  for (Axis& axis : volume.axes()) axis.out = axis.window_count(ceil_mode);
  output = volume.resized(input);
  if (stride == list_of(volume, &Axis::kernel) && draw.flag()) stride = Value::List{};
}

Value::List DrawnPooling::arguments(DType dtype) const {
  Value::List args = {tensor(input, dtype), list_of(volume, &Axis::kernel), stride,
                      list_of(volume, &Axis::padding)};
  if (dilated) args.push_back(list_of(volume, &Axis::dilation));
  args.emplace_back(ceil_mode);
  return args;
}

Shape draw_output_size(Draw& draw, const Shape& input, int ndim) {
  Shape sizes;
  for (int dim = input.size() - ndim; dim < input.size(); ++dim) {
    sizes.push_back(draw.between(1, input[dim] + 1));
  }
  return sizes;
}

}  // namespace shardcheck::kernels
