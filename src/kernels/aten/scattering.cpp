#include <algorithm>
#include <functional>

#include "kernels/aten/calls.h"
#include "kernels/families.h"
#include "kernels/support/checks.h"
#include "kernels/support/elements.h"
#include "kernels/support/walk.h"

namespace shardcheck::kernels {
namespace {

/// A 0-d tensor counts as one of shape [1] here.
Shape at_least_1d(const Shape& shape) { return shape.empty() ? Shape{1} : shape; }

/// Whether `inner` has as many dimensions as `outer` and is no larger, except along `free_dim`.
bool lies_within(const Shape& inner, const Shape& outer, int free_dim) {
  if (inner.size() != outer.size()) return false;
  for (int dim = 0; dim < inner.size(); ++dim) {
    if (dim != free_dim && inner[dim] > outer[dim]) return false;
  }
  return true;
}

/// For each element of an index tensor, the element of `self` that it points to and the one of
/// `other` at its own coordinates. `gather` reads along these routes and `scatter` writes.
class Routes {
 public:
  Routes(const Tensor& self, int64_t dim, const Tensor& index, const Shape& other)
      : index_(index.data<int64_t>().data()), status_(plan(self, dim, index, other)) {}

  const Status& status() const { return status_; }

  /// Calls `visit(in_self, in_other)`.
  template <class Visit>
  void for_each(Visit visit) const {
    walk_.for_each([&](auto at) { visit(at[1] + index_[at[0]] * step_, at[2]); });
  }

 private:
  Status plan(const Tensor& self, int64_t dim, const Tensor& index, const Shape& other) {
    const auto axis = wrap_dim(dim, self.ndim());
    if (!axis) return bad_dim(dim, self.ndim());
    if (index.numel() == 0) {
      walk_.wrap(0, {});
      return kOk;
    }
    const Shape shape = at_least_1d(index.shape());
    const std::array sides = {at_least_1d(self.shape()), at_least_1d(other)};
    if (!lies_within(shape, sides[0], *axis)) return mismatch(index.shape(), self.shape());
    if (!lies_within(shape, sides[1], -1)) return mismatch(index.shape(), other);
    std::array<int64_t, 3> strides = {1, 1, 1};
    for (int d = shape.size() - 1; d >= 0; --d) {
      if (d == *axis) step_ = strides[1];
      walk_.wrap(shape[d], {strides[0], d == *axis ? 0 : strides[1], strides[2]});
      strides = {strides[0] * shape[d], strides[1] * sides[0][d], strides[2] * sides[1][d]};
    }
    return check_positions(index, sides[0][*axis]);
  }

  const int64_t* index_;
  int64_t step_ = 0;
  Walk<3> walk_;
  Status status_;
};

Expected<Tensor> gather(const Tensor& self, int64_t dim, const Tensor& index) {
  const Routes routes(self, dim, index, index.shape());
  if (!routes.status()) return reject(routes.status().error());
  Tensor result(self.dtype(), index.shape());
  const Cell* in = self.data<Cell>().data();
  Cell* out = result.data<Cell>().data();
  routes.for_each([=](int64_t from, int64_t to) { out[to] = in[from]; });
  return result;
}

Expected<Tensor> scatter_value(const Tensor& self, int64_t dim, const Tensor& index, Scalar value) {
  const Routes routes(self, dim, index, index.shape());
  if (!routes.status()) return reject(routes.status().error());
  if (index.numel() == 0) return self;
  const auto cell = checked_cell(value, self.dtype());
  if (!cell) return reject(cell.error());
  Tensor result = self.clone();
  Cell* out = result.data<Cell>().data();
  routes.for_each([&](int64_t to, int64_t /*from*/) { out[to] = *cell; });
  return result;
}

/// Folds `source` into `self` with `step`. Without `include_self` the first element to arrive at a
/// place replaces what was there. With `kMean` each total is divided by the number of its terms.
template <bool kMean = false, class Step>
Expected<Tensor> scatter_with(Step step, const Tensor& self, int64_t dim, const Tensor& index,
                              const Tensor& source, bool include_self = true) {
  if (source.dtype() != self.dtype()) return wrong_dtype(self.dtype(), source.dtype());
  const Routes routes(self, dim, index, source.shape());
  if (!routes.status()) return reject(routes.status().error());
  Tensor result = self.clone();
  if (self.dtype() == DType::Bool) result.narrow();
  const Elements in(source, self.dtype());
  std::vector<int64_t> arrivals(kMean || !include_self ? self.numel() : 0, include_self ? 1 : 0);
  with_storage(self.dtype(), [&]<class T>(T) {
    T* out = result.data<T>().data();
    routes.for_each([&](int64_t to, int64_t from) {
      const bool first = !arrivals.empty() && arrivals[to]++ == 0;
      out[to] = first ? in.data<T>()[from] : step(out[to], in.data<T>()[from]);
    });
    for (int64_t i = 0; kMean && i < self.numel(); ++i) {
      const int64_t count = std::max<int64_t>(arrivals[i], 1);
      if constexpr (std::is_floating_point_v<T>) {
        out[i] /= static_cast<double>(count);
      } else {
        out[i] = floor_divide(narrow(out[i], self.dtype()), count);
      }
    }
  });
  return narrowed(std::move(result));
}

Expected<Tensor> scatter(const Tensor& self, int64_t dim, const Tensor& index,
                         const Tensor& source) {
  return scatter_with([](auto /*old*/, auto x) { return x; }, self, dim, index, source);
}

Expected<Tensor> scatter_add(const Tensor& self, int64_t dim, const Tensor& index,
                             const Tensor& source) {
  return scatter_with(std::plus(), self, dim, index, source);
}

Expected<Tensor> scatter_reduce(const Tensor& self, int64_t dim, const Tensor& index,
                                const Tensor& source, std::string_view reduce, bool include_self) {
  const auto with = [&](auto step) {
    return scatter_with(step, self, dim, index, source, include_self);
  };
  if (reduce == "sum") return with(std::plus());
  if (reduce == "prod") return with(std::multiplies());
  if (reduce == "amax" || reduce == "max") return with(kLarger);
  if (reduce == "amin" || reduce == "min") return with(kSmaller);
  if (reduce != "mean") return reject("reduce must be sum, prod, mean, amax or amin");
  if (self.dtype() == DType::Bool) return unsupported(DType::Bool);
  return scatter_with<true>(std::plus(), self, dim, index, source, include_self);
}

/// (self, dim, index). The index is often smaller than `self` in the other dimensions.
Value::List gather_call(Draw& draw) {
  const TensorSpec self = filled_tensor(draw);
  const int64_t dim = draw.dim(self.shape.size());
  Shape shape = self.shape;
  for (int64_t& size : shape) size = draw.one_in(4) ? draw.between(1, size) : size;
  if (!draw.one_in(4)) shape = with_size_at(shape, dim, draw.size());
  return {self, dim, index_tensor(shape, size_at(self.shape, dim))};
}

Value::List scatter_value_call(Draw& draw) {
  Value::List call = gather_call(draw);
  call.push_back(draw.scalar(call[0].as<TensorSpec>().dtype));
  return call;
}

Value::List scatter_call(Draw& draw) {
  Value::List call = gather_call(draw);
  Shape shape = call[2].as<TensorSpec>().shape;
  for (int64_t& size : shape) size += draw.one_in(5) ? draw.between(1, 2) : 0;
  call.emplace_back(tensor(shape, call[0].as<TensorSpec>().dtype));
  return call;
}

Value::List scatter_reduce_call(Draw& draw) {
  Value::List call = scatter_call(draw);
  call.insert(call.end(), {draw.pick({"sum", "prod", "mean", "amax", "amin"}), draw.flag()});
  return call;
}

}  // namespace

Table scattering_family() {
  return {
      {"aten::gather(Tensor self, int dim, Tensor index, *, bool sparse_grad=False) -> Tensor",
       gather, gather_call},
      {"aten::scatter.src(Tensor self, int dim, Tensor index, Tensor src) -> Tensor", scatter,
       scatter_call},
      {"aten::scatter.value(Tensor self, int dim, Tensor index, Scalar value) -> Tensor",
       scatter_value, scatter_value_call},
      {"aten::scatter_add(Tensor self, int dim, Tensor index, Tensor src) -> Tensor", scatter_add,
       scatter_call},
      {"aten::scatter_reduce.two(Tensor self, int dim, Tensor index, Tensor src, str reduce, *, "
       "bool include_self=True) -> Tensor",
       scatter_reduce, scatter_reduce_call},
  };
}

}  // namespace shardcheck::kernels
