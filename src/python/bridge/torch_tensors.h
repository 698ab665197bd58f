#pragma once

#include <nanobind/nanobind.h>

#include <unordered_map>

#include "tensor/tensor.h"

// PyTorch's tensors, reached through DLPack's C exchange API. All of this needs the GIL, and the
// first use imports `torch`.

namespace shardcheck {

bool is_torch_tensor(nanobind::handle object);

/// A new contiguous tensor, with storage of its own that a kernel may resize.
nanobind::object to_torch(const Tensor& tensor);
/// Throws an InputError for what no tensor can hold, such as a sparse or a float8 one.
Tensor from_torch(nanobind::handle tensor);

/// Input tensors that are refilled for each run, since making one costs as much as a kernel.
class TensorPool {
 public:
  TensorPool() = default;
  TensorPool(const TensorPool&) = delete;
  TensorPool& operator=(const TensorPool&) = delete;

  /// As `to_torch`, but valid only until `position` is lent again.
  nanobind::object lend(size_t position, const Tensor& tensor);

 private:
  struct Key {
    size_t position;
    DType dtype;
    Shape shape;

    bool operator==(const Key&) const = default;
  };
  struct Hash {
    size_t operator()(const Key& key) const;
  };
  struct Entry {
    nanobind::object tensor;
    void* data;
  };

  std::unordered_map<Key, Entry, Hash> entries_;
  int64_t cells_ = 0;
};

}  // namespace shardcheck
