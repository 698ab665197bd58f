#include "op/draw.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace shardcheck {
namespace {

/// Larger tensors cost time and show nothing new.
constexpr int64_t kLargestTensor = 160;

template <class Items, class Item>
bool contains(const Items& items, const Item& item) {
  return std::ranges::find(items, item) != std::end(items);
}

}  // namespace

int64_t Draw::size(int64_t least) {
  if (least == 0 && one_in(40)) return 0;
  if (least <= 1 && one_in(7)) return 1;
  const int64_t smallest = std::max<int64_t>(least, 2);
  return between(smallest, smallest + 2 + 4 * scale_ / kFullScale);
}

Shape Draw::shape(int min_ndim, int max_ndim, int64_t least) {
  const int usual = std::clamp(2 + 2 * scale_ / (kFullScale - 20), min_ndim, max_ndim);
  const int64_t ndim =
      min_ndim == 0 && one_in(12) ? 0 : between(std::min(std::max(min_ndim, 1), usual), usual);
  Shape shape;
  while (shape.size() < ndim) {
    const int64_t first_try = size(least);
    shape.push_back(contains(shape, first_try) ? size(least) : first_try);
  }
  while (numel(shape) > kLargestTensor) {
    int64_t& largest = *std::ranges::max_element(shape);
    if (largest <= std::max<int64_t>(least, 2)) break;
    largest = between(std::max<int64_t>(least, 2), largest - 1);
  }
  return shape;
}

Shape Draw::broadcastable(const Shape& shape) {
  if (flag()) return shape;
  Shape result;
  for (int64_t dim = flag() ? 0 : between(0, shape.size()); dim < shape.size(); ++dim) {
    result.push_back(one_in(3) ? 1 : shape[dim]);
  }
  return result;
}

int64_t Draw::dim(int ndim) {
  const int count = std::max(ndim, 1);
  const int64_t dim = below(count);
  return one_in(3) ? dim - count : dim;
}

std::vector<int64_t> Draw::permutation(int count) {
  std::vector<int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  for (int i = count - 1; i > 0; --i) std::swap(order[i], order[between(0, i)]);
  return order;
}

std::vector<int64_t> Draw::dims(int ndim) {
  const int count = std::max(ndim, 1);
  std::vector<int64_t> dims = permutation(count);
  if (one_in(8)) return {};
  dims.resize(flag() ? 1 : between(1, count));
  for (int64_t& dim : dims) dim -= one_in(3) ? count : 0;
  return dims;
}

DType Draw::dtype(std::span<const DType> allowed) {
  std::vector<DType> choices;
  for (const DType dtype : allowed) {
    if (contains(wanted_, dtype)) choices.push_back(dtype);
  }
  if (!choices.empty()) return pick(choices);
  for (const DType usual : {DType::Float32, DType::Int64}) {
    if (contains(allowed, usual)) return flag() ? usual : pick(allowed);
  }
  return pick(allowed);
}

DType Draw::dtype_beside(DType first, std::span<const DType> allowed) {
  return one_in(5) ? dtype(allowed) : first;
}

double Draw::real() {
  if (one_in(3)) return pick({0.0, 1.0, -1.0});
  const double magnitude = pick({0.25, 0.5, 1.5, 2.0, 2.5, 3.0, 5.0});
  return one_in(3) ? -magnitude : magnitude;
}

Value Draw::scalar(DType dtype) {
  const bool fractional = is_inexact(dtype);
  if (dtype == DType::Bool) return flag();
  if (last_scalar_.is_number() && (fractional || last_scalar_.is<int64_t>()) && one_in(6)) {
    return last_scalar_;
  }
  if (fractional && one_in(20)) return flag() ? HUGE_VAL : -HUGE_VAL;
  if (fractional && !one_in(3)) return last_scalar_ = real();
  return last_scalar_ = dtype == DType::UInt8 ? between(0, 4) : between(-3, 4);
}

}  // namespace shardcheck
