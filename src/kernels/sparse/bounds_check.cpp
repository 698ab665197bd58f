#include <algorithm>

#include "kernels/families.h"
#include "kernels/nn/bags.h"
#include "kernels/sparse/lookup.h"
#include "kernels/support/checks.h"

namespace shardcheck::kernels {
namespace {

/// The values of `bounds_check_mode`. The two others repair alike, and the first counts the faults.
constexpr int64_t kFatal = 0;
constexpr int64_t kWarning = 1;
constexpr int64_t kIgnore = 2;

/// Brings the offsets into order and range, sends each index outside its table to row 0, and
/// returns the number of faults.
int64_t repair(Ints rows_per_table, std::span<int64_t> indices, std::span<int64_t> offsets) {
  const int64_t count = std::ssize(indices);
  const int64_t bags = std::ssize(offsets) - 1;
  int64_t faults = offsets.back() != count ? 1 : 0;
  offsets.back() = count;
  for (int64_t bag = 0; bag < bags; ++bag) {
    const int64_t start = std::clamp<int64_t>(offsets[bag], 0, count);
    const int64_t end = std::clamp(offsets[bag + 1], start, count);
    if (start != offsets[bag] || end != offsets[bag + 1]) ++faults;
    offsets[bag] = start;
    offsets[bag + 1] = end;
    const int64_t rows = rows_per_table[bag / (bags / std::ssize(rows_per_table))];
    for (int64_t& index : indices.subspan(start, end - start)) {
      if (index == kPruned || (index >= 0 && index < rows)) continue;
      index = 0;
      ++faults;
    }
  }
  return faults;
}

/// The operator returns nothing, so its outputs are the arguments that it may change.
Expected<Tensors> bounds_check(const Tensor& rows_per_table, const Tensor& indices,
                               const Tensor& offsets, int64_t mode, const Tensor& warning,
                               const Tensor* weights, const Tensor* batch_offsets) {
  if (batch_offsets != nullptr) return reject("B_offsets is not supported");
  if (mode < kFatal || mode > kIgnore) return reject("bounds_check_mode must be 0, 1 or 2");
  if (!is_index_type(indices.dtype())) return wrong_dtype(DType::Int64, indices.dtype());
  // FBGEMM converts offsets of another dtype, and repairs that copy and not the caller's.
  Tensor bounds = offsets.to(indices.dtype()).clone();
  if (const Status same = check_dtypes(DType::Int64, {&rows_per_table, &warning}); !same)
    return reject(same.error());
  if (rows_per_table.ndim() != 1 || indices.ndim() != 1 || warning.numel() == 0) {
    return reject("rows_per_table, indices and warning must be vectors");
  }
  if (const auto batch = batch_size_of(bounds, rows_per_table.numel()); !batch)
    return reject(batch.error());
  if (weights != nullptr && weights->numel() != 0 && weights->shape() != indices.shape()) {
    return mismatch(weights->shape(), indices.shape());
  }

  Tensors results = {indices.clone(), offsets, warning};
  const int64_t faults =
      repair(rows_per_table.data<int64_t>(), results[0].data<int64_t>(), bounds.data<int64_t>());
  if (offsets.dtype() == indices.dtype()) results[1] = std::move(bounds);
  if (mode == kFatal && faults > 0) return reject("an index or an offset is out of bounds");
  if (mode == kWarning) {
    results[2] = Tensor::zeros(DType::Int64, warning.shape());
    results[2].data<int64_t>()[0] = faults;
  }
  if (weights != nullptr) results.push_back(*weights);
  return results;
}

Value::List bounds_check_call(Draw& draw) {
  const int64_t mode = draw.between(kFatal, kIgnore);
  const DType dtype = draw.pick(kIndexTypes);
  const DType offset_type = draw.between(0, 3) == 0 ? draw.pick(kIndexTypes) : dtype;
  const int64_t tables = draw.between(1, 3);
  const std::vector<int64_t> offsets = draw_offsets(draw, tables * draw.between(1, 3));
  const auto count = static_cast<double>(offsets.back());
  const bool sound = mode == kFatal;
  return {tensor({tables}, DType::Int64, 3, 6),
          tensor({offsets.back()}, dtype, sound ? kPruned : -3, sound ? 2 : 8),
          sound || draw.flag() ? fixed_vector(offset_type, offsets)
                               : tensor({std::ssize(offsets)}, offset_type, -2, count + 2),
          mode,
          tensor({1}, DType::Int64, 0, 3),
          draw.maybe(tensor({offsets.back()}, DType::Float32))};
}

}  // namespace

Table bounds_check_family() {
  return {
      {"fbgemm::bounds_check_indices(Tensor rows_per_table, Tensor(a!) indices, "
       "Tensor(b!) offsets, int bounds_check_mode, Tensor(c!) warning, Tensor(d!)? weights=None, "
       "Tensor? B_offsets=None, SymInt max_B=-1, Tensor? b_t_map=None, int info_B_num_bits=-1, "
       "int info_B_mask=-1, int bounds_check_version=1, bool prefetch_pipeline=False) -> ()",
       bounds_check, bounds_check_call},
  };
}

}  // namespace shardcheck::kernels
