#include "kernels/nn/spatial.h"

#include <algorithm>

namespace shardcheck::kernels {
namespace {

/// Larger images cost time and show nothing new.
constexpr int64_t kLargestImage = 96;

}  // namespace

int64_t Axis::window_count(bool ceil_mode) const {
  const int64_t room = in + 2 * padding - reach() + (ceil_mode ? stride - 1 : 0);
  if (room < 0) return 0;
  const int64_t count = room / stride + 1;
  const bool last_starts_in_padding = ceil_mode && source(count - 1, 0) >= in;
  return last_starts_in_padding ? count - 1 : count;
}

bool Axis::is_valid() const {
  // The upper bound keeps products of two of them far from overflow.
  return std::min({kernel, stride, dilation}) > 0 && padding >= 0 &&
         std::max({kernel, stride, dilation, padding}) <= kMaxElements;
}

Volume::Volume(const Shape& shape, int ndim) : ndim_(ndim) {
  int dim = shape.size() - ndim;
  for (Axis& axis : axes()) axis.in = axis.out = shape[dim++];
}

Shape Volume::resized(Shape shape, int64_t Axis::* size) const {
  int dim = shape.size() - ndim_;
  for (const Axis& axis : axes()) shape[dim++] = axis.*size;
  return shape;
}

bool Volume::assign(int64_t Axis::* field, Ints values) {
  if (values.size() != 1 && std::ssize(values) != ndim_) return false;
  for (int i = 0; i < ndim_; ++i) axes()[i].*field = values[values.size() == 1 ? 0 : i];
  return true;
}

bool Volume::set_windows(Ints kernel, Ints stride, Ints padding, Ints dilation) {
  return assign(&Axis::kernel, kernel) && assign(&Axis::stride, stride) &&
         assign(&Axis::padding, padding) && assign(&Axis::dilation, dilation) && is_valid();
}

bool Volume::is_valid() const { return std::ranges::all_of(axes(), &Axis::is_valid); }

Status check_image(const Shape& shape, int ndim) {
  const int batch_dims = shape.size() - ndim - 1;
  if (batch_dims != 0 && batch_dims != 1) return reject("the input has the wrong number of dims");
  if (numel(shape, batch_dims, shape.size()) == 0) return reject("only the batch may be empty");
  return kOk;
}

Shape draw_image(Draw& draw, int ndim) {
  Shape shape{draw.size(), draw.size(1)};
  for (int i = 0; i < ndim; ++i) shape.push_back(draw.size(1));
  while (numel(shape) > kLargestImage) {
    int64_t& size = shape[draw.below(shape.size())];
    if (size > 2) --size;
  }
  return shape;
}

Shape draw_image_or_batch(Draw& draw, int ndim) {
  Shape shape = draw_image(draw, ndim);
  if (draw.one_in(3)) shape.erase(0);
  return shape;
}

Volume draw_windows(Draw& draw, const Shape& shape, int ndim, bool dilated) {
  Volume volume(shape, ndim);
  const bool tiled = draw.one_in(3);
  for (Axis& axis : volume.axes()) {
    do {
      axis.kernel = draw.between(1, 3);
      axis.stride = tiled ? axis.kernel : draw.between(1, 3);
      axis.padding = tiled ? 0 : draw.between(0, axis.kernel / 2);
      axis.dilation = dilated && !tiled && draw.one_in(4) ? 2 : 1;
      axis.out = axis.window_count();
    } while (axis.out == 0);
  }
  return volume;
}

Value list_of(const Volume& volume, int64_t Axis::* field) {
  Value::List values;
  for (const Axis& axis : volume.axes()) values.emplace_back(axis.*field);
  return values;
}

}  // namespace shardcheck::kernels
