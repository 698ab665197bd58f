#include <algorithm>
#include <bit>

#include "kernels/aten/calls.h"
#include "kernels/families.h"
#include "kernels/support/dims.h"
#include "kernels/support/elements.h"
#include "kernels/support/promotion.h"

namespace shardcheck::kernels {
namespace {

/// An integer that sorts as the element does: NaN last, and the two zeros equal.
int64_t sort_key(Cell cell, DType dtype) {
  if (!is_float(dtype)) return cell.integer;
  if (std::isnan(cell.real)) return INT64_MAX;
  const auto magnitude = std::bit_cast<int64_t>(std::abs(cell.real));
  return cell.real < 0 ? -magnitude : magnitude;
}

/// The first `count` elements of each line in stable order, or else all, and where they were.
Expected<Pair> leading(const Tensor& self, std::optional<int64_t> count, int64_t dim,
                       bool descending) {
  const auto axis = wrap_dim(dim, self.ndim());
  if (!axis) return bad_dim(dim, self.ndim());
  const Lines lines(self.shape(), *axis);
  if (count && (*count < 0 || *count > lines.size)) return reject("k is out of range");
  const int64_t kept = self.ndim() == 0 ? 1 : count.value_or(lines.size);
  const Shape shape = resized(self.shape(), *axis, kept);
  Pair result = {Tensor(self.dtype(), shape), Tensor(DType::Int64, shape)};

  const Elements elements(self, self.dtype());
  thread_local std::vector<std::pair<int64_t, int64_t>> scratch;
  scratch.resize(lines.size);
  const std::span order(scratch);
  lines.for_each(kept, [&](int64_t from, int64_t to) {
    const Cell* in = elements.data<Cell>() + from;
    for (int64_t i = 0; i < lines.size; ++i) {
      const int64_t key = sort_key(in[i * lines.inner], self.dtype());
      order[i] = {descending ? ~key : key, i};
    }
    std::ranges::sort(order);
    for (int64_t i = 0; i < kept; ++i, to += lines.inner) {
      result[0].data<Cell>()[to] = in[order[i].second * lines.inner];
      result[1].data<int64_t>()[to] = order[i].second;
    }
  });
  return result;
}

Expected<Pair> sort(const Tensor& self, int64_t dim, bool descending) {
  return leading(self, {}, dim, descending);
}

Expected<Pair> sort_stable(const Tensor& self, Ignored /*stable*/, int64_t dim, bool descending) {
  return sort(self, dim, descending);
}

Expected<Tensor> part(Expected<Pair> sorted, size_t which) {
  if (!sorted) return reject(sorted.error());
  return std::move((*sorted)[which]);
}

Expected<Tensor> argsort(const Tensor& self, int64_t dim, bool descending) {
  return part(sort(self, dim, descending), 1);
}

Expected<Tensor> argsort_stable(const Tensor& self, Ignored /*stable*/, int64_t dim,
                                bool descending) {
  return argsort(self, dim, descending);
}

Expected<Pair> topk(const Tensor& self, int64_t k, int64_t dim, bool largest) {
  if (self.dtype() == DType::Bool) return unsupported(DType::Bool);
  return leading(self, k, dim, largest);
}

/// ATen's bisection, which decides what an unsorted sequence or a NaN gives.
template <class T, class At>
int64_t insertion_point(T value, int64_t size, bool right, At at) {
  int64_t low = 0;
  for (int64_t high = size; low < high;) {
    const int64_t middle = low + (high - low) / 2;
    if (right ? at(middle) > value : at(middle) >= value) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

Status check_search(const Tensor& sequence, const Tensor& self, const Tensor* sorter) {
  if (sequence.ndim() == 0) return reject("the sequence must have a dimension");
  const int last = sequence.ndim() - 1;
  if (last > 0 && (self.ndim() != sequence.ndim() ||
                   resized(self.shape(), last, 0) != resized(sequence.shape(), last, 0))) {
    return reject("the leading sizes of the sequence and the values differ");
  }
  if (sorter == nullptr) return kOk;
  if (sorter->dtype() != DType::Int64) return wrong_dtype(DType::Int64, sorter->dtype());
  if (sorter->shape() != sequence.shape()) return reject("sorter must have the sequence's shape");
  return check_positions(*sorter, sequence.size(last));
}

Expected<Tensor> searchsorted(const Tensor& sequence, const Tensor& self, bool out_int32,
                              bool right, std::optional<std::string_view> side,
                              const Tensor* sorter) {
  if (side && side != "right" && (side != "left" || right)) {
    return reject("side must be left or right, and agree with right");
  }
  if (const Status valid = check_search(sequence, self, sorter); !valid)
    return reject(valid.error());
  const DType dtype = result_type({{sequence, false}, {self, false}});
  if (dtype == DType::Bool && self.numel() > 0) return unsupported(dtype);
  right = right || side == "right";
  const int64_t size = sequence.shape().back();
  const Elements bounds(sequence, dtype);
  const Elements values(self, dtype);
  Tensor result(out_int32 ? DType::Int32 : DType::Int64, self.shape());
  with_storage(dtype, [&]<class T>(T) {
    for (int64_t i = 0; i < self.numel(); ++i) {
      const int64_t row = sequence.ndim() == 1 ? 0 : i / self.shape().back() * size;
      result.data<int64_t>()[i] = insertion_point(values.data<T>()[i], size, right, [&](int64_t k) {
        return bounds.data<T>()[row + (sorter != nullptr ? sorter->data<int64_t>()[row + k] : k)];
      });
    }
  });
  return result;
}

Expected<Tensor> bucketize(const Tensor& self, const Tensor& boundaries, bool out_int32,
                           bool right) {
  if (boundaries.ndim() != 1) return reject("boundaries must be 1-d");
  return searchsorted(boundaries, self, out_int32, right, {}, nullptr);
}

Value::List sort_stable_call(Draw& draw) {
  Value::List call = with_flag<dim_call<>>(draw);
  call.insert(call.begin() + 1, draw.flag());
  return call;
}

Value::List topk_call(Draw& draw) {
  const TensorSpec self = any_tensor(draw, kNumberTypes);
  const int64_t dim = draw.dim(self.shape.size());
  const int64_t size = size_at(self.shape, dim);
  const int64_t k = size == 0 || draw.one_in(20) ? 0 : draw.between(1, size);
  return {self, k, dim, draw.flag(), !draw.one_in(4)};
}

/// Rows that rise through the values that trials use most, with repeats.
TensorSpec ascending(Draw& draw, const Shape& shape, DType dtype) {
  Tensor rows(dtype, shape);
  double value = 0;
  for (int64_t i = 0; i < rows.numel(); ++i) {
    if (i % shape.back() == 0) value = std::max(lowest(dtype), -4.0);
    value += static_cast<double>(draw.between(0, 4)) / 2;
    rows.set(i, value);
  }
  return TensorSpec::fixed(rows);
}

Value::List bucketize_call(Draw& draw) {
  const TensorSpec self = any_tensor(draw, kNumberTypes);
  const DType dtype = draw.dtype_beside(self.dtype, kNumberTypes);
  return {self, ascending(draw, {draw.size()}, dtype), draw.flag(), draw.flag()};
}

Value::List searchsorted_call(Draw& draw) {
  const TensorSpec self = any_tensor(draw, kNumberTypes);
  Shape shape = self.shape.empty() || draw.flag() ? Shape{0} : self.shape;
  shape.back() = draw.size();
  Value::List call = {ascending(draw, shape, self.dtype), self, draw.flag(), draw.flag()};
  if (!call[3].as<bool>()) call.push_back(draw.maybe(draw.pick({"left", "right"})));
  return call;
}

}  // namespace

Table sorting_family() {
  const Generator sort_call = with_flag<dim_call<>>;
  return {
      {"aten::argsort(Tensor self, int dim=-1, bool descending=False) -> Tensor", argsort,
       sort_call},
      {"aten::argsort.stable(Tensor self, *, bool stable, int dim=-1, bool descending=False) -> "
       "Tensor",
       argsort_stable, sort_stable_call},
      {"aten::bucketize.Tensor(Tensor self, Tensor boundaries, *, bool out_int32=False, bool "
       "right=False) -> Tensor",
       bucketize, bucketize_call},
      {"aten::msort(Tensor self) -> Tensor",
       [](const Tensor& self) { return part(sort(self, 0, false), 0); }, unary_call<>},
      {"aten::searchsorted.Tensor(Tensor sorted_sequence, Tensor self, *, bool out_int32=False, "
       "bool right=False, str? side=None, Tensor? sorter=None) -> Tensor",
       searchsorted, searchsorted_call},
      {"aten::sort(Tensor self, int dim=-1, bool descending=False) -> (Tensor values, Tensor "
       "indices)",
       sort, sort_call},
      {"aten::sort.stable(Tensor self, *, bool? stable, int dim=-1, bool descending=False) -> "
       "(Tensor values, Tensor indices)",
       sort_stable, sort_stable_call},
      {"aten::topk(Tensor self, SymInt k, int dim=-1, bool largest=True, bool sorted=True) -> "
       "(Tensor values, Tensor indices)",
       topk, topk_call},
  };
}

}  // namespace shardcheck::kernels
