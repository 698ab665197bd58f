#include <algorithm>

#include "kernels/nn/bags.h"
#include "kernels/sparse/lookup.h"
#include "kernels/support/checks.h"

namespace shardcheck::kernels {
namespace {

/// The arguments that describe the tables.
struct Tables {
  const Tensor& dev_weights;
  const Tensor& uvm_weights;
  const Tensor& placements;
  const Tensor& starts;
  const Tensor& types;
  const Tensor& columns;
  int64_t exponent_bits;
  int64_t exponent_bias;

  int64_t count() const { return starts.numel(); }

  Status check() const {
    return first_failure({check_like({count()}, DType::Int64, {&starts}),
                          check_like({count()}, DType::Int32, {&placements}),
                          check_like({count()}, DType::UInt8, {&types})});
  }

  Status check_columns(int64_t total) const {
    if (Status fits = check_like({count() + 1}, DType::Int32, {&columns}); !fits) return fits;
    if (columns.at(0) != 0 || columns.data<int64_t>().back() != total) {
      return reject("D_offsets must run from 0 to total_D");
    }
    return kOk;
  }

  Expected<RowFormat> format(int64_t table) const {
    const auto type = static_cast<SparseType>(types.data<int64_t>()[table]);
    if (type == SparseType::BF16 || type > SparseType::FP8)
      return reject("unknown weights_tys code");
    if (type == SparseType::FP8 &&
        (exponent_bits < 1 || exponent_bits > 7 || exponent_bias < 1 || exponent_bias > 127)) {
      return reject("FP8 rows need fp8_exponent_bits and fp8_exponent_bias");
    }
    return RowFormat{type, exponent_bits, exponent_bias};
  }

  /// No argument counts a table's rows. As in FBGEMM, they fill the gap to the next table.
  Expected<Feature> feature(int64_t table, const Lookup& lookup) const {
    const auto row_format = format(table);
    if (!row_format) return reject(row_format.error());
    const int64_t placement = placements.data<int64_t>()[table];
    if (placement < 1 || placement > kHostPlacement) return reject("a table is not on the CPU");
    Feature result{.format = *row_format,
                   .bytes = placement == kHostPlacement ? dev_weights : uvm_weights,
                   .start = starts.data<int64_t>()[table],
                   .width = lookup.unpooled_width};
    if (result.bytes.dtype() != DType::UInt8)
      return wrong_dtype(DType::UInt8, result.bytes.dtype());
    if (lookup.pooling != kUnpooled) {
      result.first_column = columns.data<int64_t>()[table];
      result.width = columns.data<int64_t>()[table + 1] - result.first_column;
    }
    if (result.width < 1 || result.width > kMaxElements ||
        result.width % row_format->columns_in_unit() != 0) {
      return reject("a row must have a positive width that fills whole bytes");
    }
    int64_t end = result.bytes.numel();
    if (result.start < 0 || result.start > end) return reject("a table starts outside the weights");
    for (const int64_t other : starts.data<int64_t>()) {
      if (other > result.start) end = std::min(end, other);
    }
    result.stride = row_format->stride(result.width, lookup.row_alignment);
    result.rows = (end - result.start) / result.stride;
    return result;
  }
};

Expected<DType> output_type(int64_t code, int64_t pooling) {
  const auto is = [=](SparseType type) { return code == static_cast<int64_t>(type); };
  if (is(SparseType::FP32)) return DType::Float32;
  if (is(SparseType::FP16)) return DType::Float16;
  if (is(SparseType::BF16)) return DType::BFloat16;
  if (is(SparseType::INT8) && pooling == kUnpooled) return DType::UInt8;
  return reject("output_dtype must be FP32, FP16, BF16, or INT8 without pooling");
}

/// `offsets` lists the bags feature by feature.
Status read_bags(const Tensor& indices, const Tensor& offsets, const Tensor* weights,
                 Lookup& lookup) {
  if (!is_index_type(indices.dtype()) || !is_integer(offsets.dtype()) || indices.ndim() != 1) {
    return reject("indices must be an int32 or int64 vector, and offsets integers");
  }
  const bool unpooled = lookup.pooling == kUnpooled;
  if (unpooled || (weights != nullptr && weights->numel() == 0)) weights = nullptr;
  if (Status fits = check_like(indices.shape(), DType::Float32, {weights}); !fits) return fits;
  Ints bounds = offsets.data<int64_t>();
  if (bounds.front() < 0 || bounds.back() > indices.numel() || !std::ranges::is_sorted(bounds)) {
    return reject("offsets must not fall or leave the indices");
  }
  if (unpooled && bounds.back() - bounds.front() != indices.numel()) {
    return reject("without pooling the offsets must cover every index");
  }
  for (Feature& feature : lookup.features) {
    feature.bags.resize(lookup.batch);
    for (Bag& bag : feature.bags) {
      bag.reserve(bounds[1] - bounds[0]);
      for (int64_t i = bounds[0]; i < bounds[1]; ++i) {
        bag.push_back({indices.data<int64_t>()[i], element_or(weights, i, 1), i});
      }
      bounds = bounds.subspan(1);
    }
  }
  return kOk;
}

Status read_features(const Tables& tables, Lookup& lookup) {
  lookup.features.reserve(tables.count());
  for (int64_t table = 0; table < tables.count(); ++table) {
    auto feature = tables.feature(table, lookup);
    if (!feature) return reject(feature.error());
    if (lookup.dtype == DType::UInt8 && feature->format.type != SparseType::INT8) {
      return reject("an INT8 output needs INT8 rows");
    }
    lookup.features.push_back(std::move(*feature));
  }
  return kOk;
}

}  // namespace

Expected<int64_t> batch_size_of(const Tensor& offsets, int64_t features) {
  if (features < 1 || offsets.ndim() != 1 || offsets.numel() == 0 ||
      (offsets.numel() - 1) % features != 0) {
    return reject("offsets must have one element for each table and sample, and one more");
  }
  return (offsets.numel() - 1) / features;
}

Expected<Lookup> read_lookup(
    const Tensor& dev_weights, const Tensor& uvm_weights, const Tensor& weights_placements,
    const Tensor& weights_offsets, const Tensor& weights_tys, const Tensor& d_offsets,
    int64_t total_d, int64_t max_int2_d, int64_t max_int4_d, int64_t max_int8_d,
    int64_t max_float16_d, int64_t max_float32_d, const Tensor& indices, const Tensor& offsets,
    int64_t pooling_mode, const Tensor* indice_weights, int64_t output_dtype,
    Ignored /*cache_weights*/, Ignored /*cache_locations*/, std::optional<int64_t> row_alignment,
    std::optional<int64_t> max_float8_d, std::optional<int64_t> fp8_exponent_bits,
    std::optional<int64_t> fp8_exponent_bias) {
  const Tables tables{dev_weights,
                      uvm_weights,
                      weights_placements,
                      weights_offsets,
                      weights_tys,
                      d_offsets,
                      fp8_exponent_bits.value_or(-1),
                      fp8_exponent_bias.value_or(-1)};
  if (pooling_mode < kSumBags || pooling_mode > kUnpooled)
    return reject("pooling_mode must be 0, 1 or 2");
  const auto dtype = output_type(output_dtype, pooling_mode);
  if (!dtype) return reject(dtype.error());
  const auto batch = batch_size_of(offsets, tables.count());
  if (!batch) return reject(batch.error());
  Lookup lookup{.batch = *batch,
                .pooling = pooling_mode,
                .unpooled_width = std::max({max_int2_d, max_int4_d, max_int8_d, max_float16_d,
                                            max_float32_d, max_float8_d.value_or(0)}),
                .row_alignment = row_alignment.value_or(1),
                .dtype = *dtype};
  if (lookup.row_alignment < 1 || lookup.row_alignment > kMaxElements) {
    return reject("row_alignment is out of range");
  }
  Status fits = tables.check();
  if (fits && pooling_mode != kUnpooled) fits = tables.check_columns(total_d);
  if (fits) fits = read_features(tables, lookup);
  if (fits) fits = read_bags(indices, offsets, indice_weights, lookup);
  if (!fits) return reject(fits.error());
  return lookup;
}

}  // namespace shardcheck::kernels
