#include <algorithm>

#include "kernels/families.h"
#include "kernels/nn/bags.h"
#include "kernels/sparse/split.h"
#include "kernels/support/checks.h"

namespace shardcheck::kernels {
namespace {

constexpr std::array kValueTypes = {DType::Int32, DType::Int64, DType::Float16, DType::BFloat16,
                                    DType::Float32};

/// Segment i is rows [offsets[i], offsets[i + 1]) of the values, and adds up to one number.
struct Segments {
  /// Rounds after each addition, as FBGEMM's accumulator has the values' dtype.
  Expected<Tensor> evaluate() const {
    const DType dtype = values.dtype();
    Tensor sums = Tensor::zeros(dtype, {std::ssize(offsets) - 1});
    with_storage(dtype, [&]<class T>(T) {
      for (int64_t segment = 0; segment < sums.numel(); ++segment) {
        T& sum = sums.data<T>()[segment];
        for (int64_t i = offsets[segment] * width; i < offsets[segment + 1] * width; ++i) {
          sum = narrow(sum + values.data<T>()[i], dtype);
        }
      }
    });
    return sums;
  }

  int64_t rows() const { return width == 0 ? 0 : values.numel() / width; }
  Tensor matrix() const { return slice(values, 0, 0, rows() * width).reshaped({rows(), width}); }

  /// Keeps these rows alone, and counts the offsets from the first of them.
  void keep_rows(Extent kept) {
    values = slice(values, 0, kept.start * width, kept.length * width);
    for (int64_t& offset : offsets)
      offset = std::clamp<int64_t>(offset - kept.start, 0, kept.length);
  }

  int64_t width;
  std::vector<int64_t> offsets;
  /// Flat.
  Tensor values;
};

/// FBGEMM checks neither the order nor the range of the offsets. It has no float64 kernel either,
/// but the engine needs one to tell rounding from a wrong rule.
Expected<Segments> read_segments(int64_t batch_size, const Tensor& csr_seg, const Tensor& values) {
  if (!is_index_type(csr_seg.dtype())) return wrong_dtype(DType::Int64, csr_seg.dtype());
  if (values.dtype() < DType::Int32) return unsupported(values.dtype());
  if (csr_seg.ndim() != 1 || csr_seg.numel() == 0)
    return reject("csr_seg must be a vector of offsets");
  const auto offsets = csr_seg.data<int64_t>();
  if (batch_size < 0 || offsets.front() < 0 || !std::ranges::is_sorted(offsets)) {
    return reject("batch_size and the offsets must not be negative, and the offsets must not fall");
  }
  // Dividing, unlike multiplying, cannot overflow.
  if (batch_size > 0 && offsets.back() > values.numel() / batch_size) {
    return reject("the offsets reach past the values");
  }
  return Segments{batch_size, {offsets.begin(), offsets.end()}, values.reshaped({values.numel()})};
}

void cut_rows(Segments& segments, Share share) { segments.keep_rows(share.of(segments.rows())); }

void cut_columns(Segments& segments, Share share) {
  const Extent columns = share.of(segments.width);
  const Tensor kept = slice(segments.matrix(), 1, columns.start, columns.length);
  segments.values = kept.reshaped({kept.numel()});
  segments.width = columns.length;
}

/// Neighbouring ranks both hold the offset between their segments.
void cut_segments(Segments& segments, Share share) {
  const auto [start, length] = share.of(std::ssize(segments.offsets) - 1);
  segments.offsets.resize(start + length + 1);
  segments.offsets.erase(segments.offsets.begin(), segments.offsets.begin() + start);
}

void cut_segments_and_rows(Segments& segments, Share share) {
  cut_segments(segments, share);
  segments.keep_rows(
      {segments.offsets.front(), segments.offsets.back() - segments.offsets.front()});
}

constexpr Split<Segments> kRebase = {
    "rebase", [](const Call& call) { return sharding(call, {"values"}, 0); }, 2, cut_rows};
constexpr Split<Segments> kColumns = {
    "columns", [](const Call& call) { return sharding(call, {"values"}, 1); }, 2, cut_columns};
constexpr Split<Segments> kSegments = {
    "segments", [](const Call& call) { return sharding(call, {"csr_seg"}, 0); }, 1, cut_segments};
constexpr Split<Segments> kRebasedSegments = {
    "rebased_segments", [](const Call& call) { return sharding(call, {"csr_seg", "values"}, 0); },
    1, cut_segments_and_rows};

constexpr std::array kRewrites = {
    rewrite_of<read_segments, kRebase>(), rewrite_of<read_segments, kColumns>(),
    rewrite_of<read_segments, kSegments>(), rewrite_of<read_segments, kRebasedSegments>()};

/// The segments need not begin at the first row or end at the last.
Value::List segment_sum_call(Draw& draw) {
  const int64_t width = draw.between(1, 4);
  std::vector<int64_t> offsets = draw_offsets(draw, draw.size());
  const int64_t skipped = draw.one_in(4) ? 1 : 0;
  for (int64_t& offset : offsets) offset += skipped;
  const int64_t rows = offsets.back() + (draw.one_in(4) ? 2 : 0);
  return {width, fixed_vector(draw.pick(kIndexTypes), offsets),
          tensor({rows * width}, draw.dtype(kValueTypes))};
}

}  // namespace

Table segment_sum_family() {
  return {
      {"fbgemm::segment_sum_csr(SymInt batch_size, Tensor csr_seg, Tensor values) -> Tensor",
       kernel_of<read_segments>(), segment_sum_call, kRewrites},
  };
}

}  // namespace shardcheck::kernels
