#include "kernels/families.h"
#include "kernels/nn/loss_reduction.h"
#include "kernels/support/checks.h"

namespace shardcheck::kernels {
namespace {

Status check_arguments(const Tensor& self, const Tensor& target, const Tensor* weight) {
  if (self.ndim() < 1 || self.ndim() > 2 || target.ndim() > 1) {
    return reject("self must be [batch, classes] or [classes], with one target for each row");
  }
  const int64_t rows = self.ndim() == 1 ? 1 : self.size(0);
  if (target.numel() != rows || (self.ndim() == 2 && target.ndim() == 0)) {
    return mismatch(self.shape(), target.shape());
  }
  if (!is_float(self.dtype())) return unsupported(self.dtype());
  if (target.dtype() != DType::Int64 && target.dtype() != DType::UInt8) {
    return wrong_dtype(DType::Int64, target.dtype());
  }
  return check_like({self.shape().back()}, self.dtype(), {weight});
}

/// Calls `visit(row, position, weight)` for the element that each target selects.
template <class Visit>
Status for_each_target(const Tensor& self, const Tensor& target, const Tensor* weight,
                       int64_t ignore_index, Visit visit) {
  const int64_t classes = self.shape().back();
  for (int64_t row = 0; row < target.numel(); ++row) {
    const int64_t label = target.data<int64_t>()[row];
    if (label == ignore_index) continue;
    if (label < 0 || label >= classes) return bad_index(label, classes);
    visit(row, row * classes + label, element_or(weight, label, 1));
  }
  return kOk;
}

bool has_loss_for_each_row(const Shape& self, int64_t reduction) {
  return reduction == kNoReduction && self.size() == 2;
}

Expected<Pair> nll_loss(const Tensor& self, const Tensor& target, const Tensor* weight,
                        int64_t reduction, int64_t ignore_index) {
  if (const Status fits = check_arguments(self, target, weight); !fits) return reject(fits.error());
  const bool by_row = has_loss_for_each_row(self.shape(), reduction);
  Pair results = {Tensor::zeros(self.dtype(), by_row ? target.shape() : Shape()),
                  Tensor::zeros(self.dtype(), {})};
  const auto loss = results[0].data<double>();
  double& total_weight = results[1].data<double>()[0];
  const Status status = for_each_target(self, target, weight, ignore_index,
                                        [&](int64_t row, int64_t at, double scale) {
                                          loss[by_row ? row : 0] -= self.data<double>()[at] * scale;
                                          if (!by_row) total_weight += scale;
                                        });
  if (!status) return reject(status.error());
  if (reduction == kMeanReduction) loss[0] /= total_weight;
  for (Tensor& result : results) result.narrow();
  return results;
}

Expected<Tensor> nll_loss_backward(const Tensor& grad_output, const Tensor& self,
                                   const Tensor& target, const Tensor* weight, int64_t reduction,
                                   int64_t ignore_index, const Tensor& total_weight) {
  if (const Status fits = check_arguments(self, target, weight); !fits) return reject(fits.error());
  const bool by_row = has_loss_for_each_row(self.shape(), reduction);
  if (by_row ? grad_output.shape() != target.shape()
             : grad_output.numel() != 1 || grad_output.ndim() > 1) {
    return reject("grad_output does not have the loss's shape");
  }
  if (target.ndim() == 1 && target.size(0) != self.size(0))
    return mismatch(self.shape(), target.shape());
  if (total_weight.numel() != 1) return reject("total_weight must have one element");
  if (const Status same = check_dtypes(self.dtype(), {&grad_output, &total_weight}); !same)
    return reject(same.error());
  const double divisor = reduction == kMeanReduction ? total_weight.at(0) : 1;
  Tensor result = Tensor::zeros(self.dtype(), self.shape());
  const Status status = for_each_target(
      self, target, weight, ignore_index, [&](int64_t row, int64_t at, double scale) {
        result.set(at, -scale * (grad_output.at(by_row ? row : 0) / divisor));
      });
  if (!status) return reject(status.error());
  return result;
}

template <bool Backward>
Value::List nll_loss_call(Draw& draw) {
  const int64_t classes = draw.size(1);
  const Shape rows = draw.one_in(6) ? Shape() : Shape{draw.size()};
  Shape shape = rows;
  shape.push_back(classes);
  const DType dtype = draw.dtype(kFloatTypes);
  const int64_t reduction = draw_reduction(draw);
  Value::List args = {tensor(shape, dtype), index_tensor(rows, classes),
                      draw.maybe(tensor({classes}, dtype, 0.25, 4)), reduction,
                      draw.one_in(3) ? draw.below(classes) : -100};
  if (Backward) {
    args.insert(args.begin(),
                tensor(has_loss_for_each_row(shape, reduction) ? rows : Shape(), dtype));
    args.emplace_back(tensor({}, dtype, 0.25, 8));
  }
  return args;
}

}  // namespace

Table nll_loss_family() {
  return {
      {"aten::nll_loss_forward(Tensor self, Tensor target, Tensor? weight, int reduction, "
       "SymInt ignore_index) -> (Tensor output, Tensor total_weight)",
       nll_loss, nll_loss_call<false>},
      {"aten::nll_loss_backward(Tensor grad_output, Tensor self, Tensor target, Tensor? weight, "
       "int reduction, SymInt ignore_index, Tensor total_weight) -> Tensor",
       nll_loss_backward, nll_loss_call<true>},
  };
}

}  // namespace shardcheck::kernels
