#include "kernels/sparse/lookup.h"

#include <algorithm>

#include "kernels/families.h"
#include "kernels/nn/bags.h"
#include "kernels/sparse/split.h"
#include "kernels/support/checks.h"

namespace shardcheck::kernels {
namespace {

Status check_indices(const Feature& feature, DType dtype) {
  // FBGEMM's kernels for these two stop at a pruned index, and report nothing.
  const bool takes_pruned = feature.format.type != SparseType::FP8 && dtype != DType::UInt8;
  for (const Bag& bag : feature.bags) {
    for (const Entry& entry : bag) {
      if (entry.row == kPruned && !takes_pruned) {
        return reject("FP8 rows and INT8 outputs take no pruned index");
      }
      if (entry.row < kPruned || entry.row >= feature.rows)
        return bad_index(entry.row, feature.rows);
    }
  }
  return kOk;
}

void add_entry(const Feature& feature, const Entry& entry, std::span<double> sums) {
  if (entry.row != kPruned) feature.format.accumulate(feature.row(entry.row), entry.weight, sums);
}

/// FBGEMM computes in float32, and then converts. Its bfloat16 rounds ties away from zero.
Tensor converted(Tensor sums, DType dtype) {
  sums.narrow();
  if (dtype == DType::BFloat16) {
    for (double& sum : sums.data<double>()) sum *= 1 + 0x1p-30;
  }
  return sums.to(dtype);
}

Tensor pooled(const Lookup& lookup) {
  int64_t width = 0;
  for (const Feature& feature : lookup.features) width += feature.width;
  Tensor result = Tensor::zeros(DType::Float32, {lookup.batch, width});
  double* out = result.data<double>().data();
  for (int64_t sample = 0; sample < lookup.batch; ++sample) {
    for (const Feature& feature : lookup.features) {
      const std::span sums(out, feature.width);
      out += feature.width;
      const Bag& bag = feature.bags[sample];
      for (const Entry& entry : bag) add_entry(feature, entry, sums);
      if (lookup.pooling != kMeanBags || bag.empty()) continue;
      for (double& sum : sums) sum *= 1 / static_cast<float>(bag.size());
    }
  }
  return converted(std::move(result), lookup.dtype);
}

Tensor unpooled(const Lookup& lookup) {
  int64_t count = 0;
  for (const Feature& feature : lookup.features) {
    for (const Bag& bag : feature.bags) count += std::ssize(bag);
  }
  const bool packed = lookup.dtype == DType::UInt8;
  const int64_t width =
      packed ? RowFormat{SparseType::INT8}.byte_of(lookup.unpooled_width) : lookup.unpooled_width;
  Tensor result = Tensor::zeros(packed ? DType::UInt8 : DType::Float32, {count, width});
  int64_t start = 0;
  for (const Feature& feature : lookup.features) {
    for (const Bag& bag : feature.bags) {
      for (const Entry& entry : bag) {
        if (packed) {
          std::copy_n(feature.row(entry.row).begin(), width,
                      result.data<int64_t>().begin() + start);
        } else {
          add_entry(feature, entry, result.data<double>().subspan(start, width));
        }
        start += width;
      }
    }
  }
  return converted(std::move(result), lookup.dtype);
}

}  // namespace

Expected<Tensor> Lookup::evaluate() const {
  for (const Feature& feature : features) {
    if (const Status fits = check_indices(feature, dtype); !fits) return reject(fits.error());
  }
  return pooling == kUnpooled ? unpooled(*this) : pooled(*this);
}

Table table_batched_family() {
  return {
      {"fbgemm::int_nbit_split_embedding_codegen_lookup_function(Tensor dev_weights, "
       "Tensor uvm_weights, Tensor weights_placements, Tensor weights_offsets, Tensor weights_tys, "
       "Tensor D_offsets, SymInt total_D, int max_int2_D, int max_int4_D, int max_int8_D, "
       "int max_float16_D, int max_float32_D, Tensor indices, Tensor offsets, int pooling_mode, "
       "Tensor? indice_weights, int output_dtype=1, Tensor? lxu_cache_weights=None, "
       "Tensor? lxu_cache_locations=None, int? row_alignment=None, int? max_float8_D=0, "
       "int? fp8_exponent_bits=-1, int? fp8_exponent_bias=-1) -> Tensor",
       kernel_of<read_lookup>(), table_batched_call, lookup_rewrites()},
  };
}

}  // namespace shardcheck::kernels
