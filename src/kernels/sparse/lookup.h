#pragma once

#include <optional>
#include <vector>

#include "kernels/definition.h"
#include "kernels/sparse/row_format.h"

namespace shardcheck::kernels {

/// The index of a pruned row. It adds nothing, but counts in its bag's length.
inline constexpr int64_t kPruned = -1;
/// The `pooling_mode` that gives a row for each index.
inline constexpr int64_t kUnpooled = 2;
/// The `weights_placements` code of a table in `dev_weights`. Codes 1 and 2 mean `uvm_weights`.
inline constexpr int64_t kHostPlacement = 3;

/// One index of a bag.
struct Entry {
  int64_t row;
  double weight;
  /// Among all the indices of the full call.
  int64_t position;
};

using Bag = std::vector<Entry>;

/// A table, with a bag of its rows for each sample of the batch.
struct Feature {
  Ints row(int64_t index) const {
    return bytes.data<int64_t>().subspan(start + index * stride, stride);
  }

  RowFormat format;
  /// The table is `rows` rows of `stride` bytes, from `start` of `bytes` on.
  Tensor bytes;
  int64_t start = 0;
  int64_t stride = 0;
  int64_t rows = 0;
  int64_t width = 0;
  /// Where its columns lie in the full call's output.
  int64_t first_column = 0;
  std::vector<Bag> bags;
};

/// A call of FBGEMM's quantised table-batched embedding lookup.
struct Lookup {
  /// [batch, the features' widths], or if unpooled [indices, width].
  Expected<Tensor> evaluate() const;

  std::vector<Feature> features;
  int64_t batch = 0;
  int64_t pooling = 0;
  /// If unpooled, the width that all features have.
  int64_t unpooled_width = 0;
  int64_t row_alignment = 1;
  /// uint8 stands for copies of packed INT8 rows.
  DType dtype = DType::Float16;
};

/// The batch size B, if `offsets` is a vector of `features` * B + 1 elements.
Expected<int64_t> batch_size_of(const Tensor& offsets, int64_t features);

Expected<Lookup> read_lookup(
    const Tensor& dev_weights, const Tensor& uvm_weights, const Tensor& weights_placements,
    const Tensor& weights_offsets, const Tensor& weights_tys, const Tensor& d_offsets,
    int64_t total_d, int64_t max_int2_d, int64_t max_int4_d, int64_t max_int8_d,
    int64_t max_float16_d, int64_t max_float32_d, const Tensor& indices, const Tensor& offsets,
    int64_t pooling_mode, const Tensor* indice_weights, int64_t output_dtype, Ignored cache_weights,
    Ignored cache_locations, std::optional<int64_t> row_alignment,
    std::optional<int64_t> max_float8_d, std::optional<int64_t> fp8_exponent_bits,
    std::optional<int64_t> fp8_exponent_bias);

Value::List table_batched_call(Draw& draw);

/// TorchRec's sharding schemes, and the masked form of the row-wise one.
std::span<const Rewrite> lookup_rewrites();

}  // namespace shardcheck::kernels
