#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/inline_vector.h"
#include "tensor/shape.h"

namespace shardcheck {

inline constexpr int kMaxMeshDims = 3;
inline constexpr int kMaxRanks = 1024;

/// A grid of ranks, numbered in row-major order. Its dimensions are called axes, to keep them
/// apart from a tensor's.
class Mesh {
 public:
  Mesh() : Mesh({2}) {}
  Mesh(std::initializer_list<int64_t> sizes) : Mesh(Ints(sizes)) {}
  /// Throws an InputError for sizes past the limits.
  explicit Mesh(Ints sizes);

  int axes() const { return sizes_.size(); }
  int size(int axis) const { return static_cast<int>(sizes_[axis]); }
  Ints sizes() const { return {sizes_.begin(), sizes_.end()}; }
  int ranks() const { return ranks_; }

  /// How far apart the numbers of two neighbours along `axis` are.
  int stride(int axis) const {
    int stride = 1;
    for (int inner = axis + 1; inner < axes(); ++inner) stride *= size(inner);
    return stride;
  }

  int coordinate(int rank, int axis) const { return rank / stride(axis) % size(axis); }

  bool operator==(const Mesh&) const = default;

 private:
  InlineVector<int64_t, kMaxMeshDims> sizes_;
  int ranks_ = 1;
};

/// "2x3".
std::string to_string(const Mesh& mesh);
Mesh parse_mesh(std::string_view text);

}  // namespace shardcheck
