#pragma once

#include <array>
#include <cstdint>

#include "tensor/tensor.h"

namespace shardcheck::kernels {

/// Visits the elements of N strided tensors together, in row-major order.
///
/// Dimensions that are contiguous in all of them are merged, so equal shapes make one flat loop.
template <int N>
class Walk {
 public:
  using Offsets = std::array<int64_t, N>;

  Walk() { axes_[0] = {1, {}}; }

  /// Adds a dimension outside those added so far. A stride may be 0 or negative.
  void wrap(int64_t size, const Offsets& strides) {
    empty_ = empty_ || size == 0;
    if (size == 1) return;
    Axis& last = axes_[outermost_];
    bool contiguous = true;
    for (int i = 0; i < N; ++i) contiguous &= strides[i] == last.size * last.strides[i];
    if (last.size == 1) {
      last = {size, strides};
    } else if (contiguous) {
      last.size *= size;
    } else {
      axes_[++outermost_] = {size, strides};
    }
  }

  /// Calls `visit(offsets)` for each element, counting from `start`.
  template <class Visit>
  void for_each(Visit visit, Offsets start = {}) const {
    if (empty_) return;
    const Axis row = axes_[0];
    std::array<int64_t, kMaxAxes> position;
    for (int axis = 1; axis <= outermost_; ++axis) position[axis] = 0;
    do {
      for (int64_t step = 0; step < row.size; ++step) {
        Offsets at;
        for (int i = 0; i < N; ++i) at[i] = start[i] + step * row.strides[i];
        visit(at);
      }
    } while (next_row(position, start));
  }

 private:
  /// `repeat` has two axes for each dimension.
  static constexpr int kMaxAxes = 2 * kMaxDims;

  struct Axis {
    int64_t size;
    Offsets strides;
  };

  bool next_row(std::array<int64_t, kMaxAxes>& position, Offsets& start) const {
    for (int axis = 1; axis <= outermost_; ++axis) {
      const auto& [size, strides] = axes_[axis];
      for (int i = 0; i < N; ++i) start[i] += strides[i];
      if (++position[axis] < size) return true;
      position[axis] = 0;
      for (int i = 0; i < N; ++i) start[i] -= size * strides[i];
    }
    return false;
  }

  std::array<Axis, kMaxAxes> axes_;
  int outermost_ = 0;
  bool empty_ = false;
};

/// The walk over `shape` of dense tensors whose shapes broadcast to it. The first offset is the
/// position in `shape` itself.
template <class... Shapes>
Walk<sizeof...(Shapes) + 1> broadcast_walk(const Shape& shape, const Shapes&... operands) {
  constexpr int kCount = sizeof...(Shapes) + 1;
  const std::array<const Shape*, kCount> shapes = {&shape, &operands...};
  Walk<kCount> walk;
  std::array<int64_t, kCount> dense;
  dense.fill(1);
  for (int back = 1; back <= shape.size(); ++back) {
    std::array<int64_t, kCount> strides;
    for (int i = 0; i < kCount; ++i) {
      const Shape& own = *shapes[i];
      const int64_t size = back <= own.size() ? own[own.size() - back] : 1;
      strides[i] = size == 1 ? 0 : dense[i];
      dense[i] *= size;
    }
    walk.wrap(shape[shape.size() - back], strides);
  }
  return walk;
}

}  // namespace shardcheck::kernels
