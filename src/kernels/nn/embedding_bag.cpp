#include <algorithm>

#include "kernels/families.h"
#include "kernels/nn/bags.h"
#include "kernels/support/checks.h"

namespace shardcheck::kernels {
namespace {

constexpr int64_t kMaxBags = 2;

Status check_offsets(const Tensor& offsets, int64_t count, bool include_last_offset) {
  const auto starts = offsets.data<int64_t>();
  const int64_t bags = offsets.numel() - (include_last_offset ? 1 : 0);
  if (bags < 0 || (bags == 0 && count > 0)) return reject("the offsets give no bag");
  if (starts.empty()) return kOk;
  if (starts.front() != 0 || starts.back() > count || !std::ranges::is_sorted(starts)) {
    return reject("offsets must rise from 0 and stay within the indices");
  }
  return kOk;
}

Status check_arguments(const Tensor& weight, const Tensor& indices, const Tensor& offsets,
                       int64_t mode, const Tensor* sample_weights) {
  if (weight.ndim() != 2 || indices.ndim() != 1 || offsets.ndim() != 1) {
    return reject("weight must be 2-d, and indices and offsets 1-d");
  }
  if (!is_float(weight.dtype())) return unsupported(weight.dtype());
  if (is_inexact(indices.dtype()) || is_inexact(offsets.dtype()) ||
      !is_index_type(promote_types(indices.dtype(), offsets.dtype()))) {
    return reject("indices or offsets must be int32 or int64");
  }
  if (mode < kSumBags || mode > kMaxBags) return reject("mode must be 0, 1 or 2");
  if (sample_weights != nullptr && mode != kSumBags)
    return reject("per_sample_weights need mode 0");
  return check_like(indices.shape(), weight.dtype(), {sample_weights});
}

/// One bag's output row, to which table rows are added.
struct PooledRow {
  void add(const double* row, int64_t index, double scale) {
    for (size_t column = 0; column < values.size(); ++column) {
      if (winners == nullptr) {
        values[column] += scale * row[column];
      } else if (size == 0 || row[column] > values[column]) {
        values[column] = row[column];
        winners[column] = index;
      }
    }
    ++size;
  }

  void average() const {
    for (double& value : values) value /= static_cast<double>(std::max<int64_t>(size, 1));
  }

  std::span<double> values;
  /// For the maximum: the row that each column came from.
  int64_t* winners;
  int64_t size = 0;
};

/// Returns the pooled rows, then what ATen's backward needs: each index's bag, each bag's size and
/// the rows that gave the maxima. ATen leaves those that a mode does not need empty or zero.
Expected<Tensors> embedding_bag(const Tensor& weight, const Tensor& indices, const Tensor& offsets,
                                Ignored /*scale_grad_by_freq*/, int64_t mode, Ignored /*sparse*/,
                                const Tensor* sample_weights, bool include_last_offset,
                                int64_t padding_idx) {
  Status fits = check_arguments(weight, indices, offsets, mode, sample_weights);
  if (fits) fits = check_offsets(offsets, indices.numel(), include_last_offset);
  if (!fits) return reject(fits.error());

  const DType index_type = promote_types(indices.dtype(), offsets.dtype());
  const int64_t bags = offsets.numel() - (include_last_offset ? 1 : 0);
  const int64_t width = weight.size(1);
  const bool plain_sum = mode == kSumBags && padding_idx < 0 && weight.dtype() != DType::Float64;
  Tensor output = Tensor::zeros(weight.dtype(), {bags, width});
  Tensor bag_of = Tensor::zeros(index_type, {plain_sum ? 0 : indices.numel()});
  Tensor sizes = Tensor::zeros(index_type, {bags});
  Tensor winners = mode == kMaxBags ? Tensor::zeros(index_type, output.shape()) : sizes;

  // Only ATen's plain sum stops at the last offset. The other paths run to the last index.
  const auto starts = offsets.data<int64_t>();
  const int64_t last = plain_sum && include_last_offset ? starts.back() : indices.numel();
  for (int64_t b = 0; b < bags; ++b) {
    PooledRow bag{output.data<double>().subspan(b * width, width),
                  mode == kMaxBags ? winners.data<int64_t>().data() + b * width : nullptr};
    for (int64_t i = starts[b]; i < (b + 1 < bags ? starts[b + 1] : last); ++i) {
      const int64_t row = indices.data<int64_t>()[i];
      if (row < 0 || row >= weight.size(0)) return bad_index(row, weight.size(0));
      if (!plain_sum) bag_of.data<int64_t>()[i] = b;
      if (row == padding_idx) continue;
      bag.add(weight.data<double>().data() + row * width, row, element_or(sample_weights, i, 1));
    }
    if (mode != kSumBags) sizes.data<int64_t>()[b] = bag.size;
    if (mode == kMeanBags) bag.average();
  }
  return Tensors{narrowed(std::move(output)), bag_of, sizes, winners};
}

Value::List embedding_bag_call(Draw& draw) {
  const Shape table = draw.shape(2, 2, 1);
  const DType dtype = draw.dtype(kFloatTypes);
  const DType index_type = draw.pick(kIndexTypes);
  std::vector<int64_t> offsets = draw_offsets(draw, draw.size(1));
  const Shape count{offsets.back()};
  const bool include_last_offset = draw.flag();
  if (!include_last_offset) offsets.pop_back();
  const int64_t mode = draw.between(kSumBags, kMaxBags);
  return {tensor(table, dtype),
          index_tensor(count, table[0], index_type),
          fixed_vector(index_type, offsets),
          false,
          mode,
          false,
          mode == kSumBags && draw.flag() ? Value(tensor(count, dtype)) : Value(),
          include_last_offset,
          draw.one_in(3) ? draw.below(table[0]) : -1};
}

}  // namespace

Table embedding_bag_family() {
  return {
      {"aten::_embedding_bag(Tensor weight, Tensor indices, Tensor offsets, "
       "bool scale_grad_by_freq=False, int mode=0, bool sparse=False, "
       "Tensor? per_sample_weights=None, bool include_last_offset=False, int padding_idx=-1) -> "
       "(Tensor, Tensor, Tensor, Tensor)",
       embedding_bag, embedding_bag_call},
  };
}

}  // namespace shardcheck::kernels
