#include <algorithm>

#include "kernels/families.h"
#include "kernels/nn/spatial.h"
#include "kernels/support/checks.h"

namespace shardcheck::kernels {
namespace {

constexpr std::array kColumnTypes = {DType::Bool, DType::Float16, DType::BFloat16, DType::Float32,
                                     DType::Float64};

Expected<Volume> windows_of(const Shape& image, Ints kernel, Ints dilation, Ints padding,
                            Ints stride) {
  Volume volume(image, 2);
  if (kernel.size() != 2 || dilation.size() != 2 || padding.size() != 2 || stride.size() != 2 ||
      !volume.set_windows(kernel, stride, padding, dilation)) {
    return reject("kernel_size, dilation, padding or stride is invalid");
  }
  for (Axis& axis : volume.axes()) axis.out = axis.window_count();
  if (volume.product(&Axis::out) == 0) return reject("the image is smaller than the kernel");
  return volume;
}

/// [batch,] channels times taps, windows.
Shape columns_shape(Shape image, const Volume& volume) {
  image.pop_back();
  image[image.size() - 2] *= volume.product(&Axis::kernel);
  image.back() = volume.product(&Axis::out);
  return image;
}

/// Calls `visit(column_position, image_position)` for each element of each window.
template <class Visit>
void for_each_pair(const Shape& image, const Volume& volume, Visit visit) {
  const int64_t planes = volume.planes(image);
  const int64_t taps = volume.product(&Axis::kernel);
  const int64_t windows = volume.product(&Axis::out);
  const int64_t pixels = volume.product(&Axis::in);
  if (planes == 0) return;
  volume.for_each_tap([&](int64_t tap, int64_t window, int64_t source) {
    for (int64_t plane = 0; plane < planes; ++plane) {
      visit((plane * taps + tap) * windows + window, plane * pixels + source);
    }
  });
}

Expected<Tensor> im2col(const Tensor& self, Ints kernel, Ints dilation, Ints padding, Ints stride) {
  if (is_integer(self.dtype())) return unsupported(self.dtype());
  if (const Status image = check_image(self.shape(), 2); !image) return reject(image.error());
  const auto volume = windows_of(self.shape(), kernel, dilation, padding, stride);
  if (!volume) return reject(volume.error());
  Tensor result = Tensor::zeros(self.dtype(), columns_shape(self.shape(), *volume));
  for_each_pair(self.shape(), *volume, [&](int64_t column, int64_t pixel) {
    result.data<Cell>()[column] = self.data<Cell>()[pixel];
  });
  return result;
}

Expected<Tensor> col2im(const Tensor& self, Ints output_size, Ints kernel, Ints dilation,
                        Ints padding, Ints stride) {
  if (is_integer(self.dtype())) return unsupported(self.dtype());
  if (const Status columns = check_image(self.shape(), 1); !columns) return reject(columns.error());
  if (output_size.size() != 2 || !is_valid_shape(output_size) ||
      std::ranges::count(output_size, 0) > 0)
    return reject("output_size is invalid");
  Shape image = self.shape();
  image.back() = output_size[0];
  image.push_back(output_size[1]);
  const auto volume = windows_of(image, kernel, dilation, padding, stride);
  if (!volume) return reject(volume.error());
  image[image.size() - 3] /= volume->product(&Axis::kernel);
  const Shape columns = columns_shape(image, *volume);
  if (columns != self.shape()) return mismatch(columns, self.shape());

  Tensor result = Tensor::zeros(self.dtype(), image);
  with_storage(self.dtype(), [&]<class T>(T) {
    for_each_pair(image, *volume, [&](int64_t column, int64_t pixel) {
      result.data<T>()[pixel] += self.data<T>()[column];
    });
  });
  return narrowed(std::move(result));
}

template <bool FromColumns>
Value::List columns_call(Draw& draw) {
  Shape image = draw_image_or_batch(draw, 2);
  for (int dim = 0; dim < image.size() - 2; ++dim) image[dim] = std::min<int64_t>(image[dim], 3);
  const Volume volume = draw_windows(draw, image, 2, true);
  Value::List args = {
      tensor(FromColumns ? columns_shape(image, volume) : image, draw.dtype(kColumnTypes)),
      list_of(volume, &Axis::kernel), list_of(volume, &Axis::dilation),
      list_of(volume, &Axis::padding), list_of(volume, &Axis::stride)};
  if (FromColumns) args.insert(args.begin() + 1, list_of(volume, &Axis::in));
  return args;
}

}  // namespace

Table columns_family() {
  return {
      {"aten::col2im(Tensor self, SymInt[2] output_size, int[2] kernel_size, int[2] dilation, "
       "int[2] padding, int[2] stride) -> Tensor",
       col2im, columns_call<true>},
      {"aten::im2col(Tensor self, int[2] kernel_size, int[2] dilation, int[2] padding, "
       "int[2] stride) -> Tensor",
       im2col, columns_call<false>},
  };
}

}  // namespace shardcheck::kernels
