#include "tensor/shape.h"

#include <algorithm>

#include "base/text.h"

namespace shardcheck {

bool is_valid_shape(Ints sizes) {
  if (sizes.size() > kMaxDims) return false;
  // A size of 0 counts as 1, so that the other sizes of an empty tensor are bounded too.
  int64_t count = 1;
  for (const int64_t size : sizes) {
    if (size < 0 || size > kMaxElements) return false;
    count *= std::max<int64_t>(size, 1);
    if (count > kMaxElements) return false;
  }
  return true;
}

Shape coordinates_of(int64_t position, const Shape& shape) {
  Shape coordinates = shape;
  for (int dim = shape.size() - 1; dim >= 0; --dim) {
    coordinates[dim] = position % shape[dim];
    position /= shape[dim];
  }
  return coordinates;
}

std::string to_string(const Shape& shape) {
  return "[" + join(shape, ", ", [](int64_t size) { return std::to_string(size); }) + "]";
}

}  // namespace shardcheck
