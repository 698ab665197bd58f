#include <cmath>

#include "kernels/families.h"
#include "kernels/nn/normalization.h"
#include "kernels/nn/output_mask.h"
#include "kernels/support/checks.h"

namespace shardcheck::kernels {
namespace {

/// The dtype of the per-channel tensors, if they suit the input.
Expected<DType> check_channels(const Tensor& input, std::initializer_list<const Tensor*> tensors) {
  if (input.ndim() < 2) return reject("the input needs a batch and a channel dimension");
  auto dtype = parameter_dtype(input, tensors);
  if (!dtype) return dtype;
  if (const Status fits = check_like({input.size(1)}, *dtype, tensors); !fits)
    return reject(fits.error());
  return dtype;
}

Statistics running_statistics(const Tensor& mean, const Tensor& variance, double eps) {
  Tensor rstd = variance.clone();
  for (double& value : rstd.data<double>()) value = 1 / std::sqrt(value + eps);
  return {mean, rstd};
}

/// Training also updates the running statistics in place. They are not outputs, so no rule speaks
/// of them.
Expected<Tensors> batch_norm(const Tensor& input, const Tensor* weight, const Tensor* bias,
                             const Tensor* running_mean, const Tensor* running_var, bool training,
                             Ignored /*momentum*/, double eps) {
  const auto dtype = check_channels(input, {weight, bias, running_mean, running_var});
  if (!dtype) return reject(dtype.error());
  const auto groups = NormGroups::across_batch(input.shape());
  if (training) {
    if (input.numel() == 0) return reject("training needs at least one element");
    Statistics statistics = measure(input, groups, eps, *dtype, {input.size(1)});
    // With no variance and no eps ATen takes 0, not infinity.
    for (double& rstd : statistics.rstd.data<double>()) rstd = rstd == HUGE_VAL ? 0 : rstd;
    Tensor output = normalize(input, groups, statistics, weight, bias);
    return forward_results(std::move(output), std::move(statistics));
  }
  if (running_mean == nullptr || running_var == nullptr) {
    return reject("evaluation needs running statistics");
  }
  const Statistics running = running_statistics(*running_mean, *running_var, eps);
  const Tensor nothing(*dtype, {0});
  return Tensors{normalize(input, groups, running, weight, bias), nothing, nothing};
}

Expected<Tensors> batch_norm_without_stats(const Tensor& input, const Tensor* weight,
                                           const Tensor* bias, bool training, Ignored momentum,
                                           double eps) {
  return batch_norm(input, weight, bias, nullptr, nullptr, training, momentum, eps);
}

Expected<Tensors> batch_norm_no_training(const Tensor& input, const Tensor* weight,
                                         const Tensor* bias, const Tensor& running_mean,
                                         const Tensor& running_var, Ignored momentum, double eps) {
  return batch_norm(input, weight, bias, &running_mean, &running_var, false, momentum, eps);
}

Expected<Tensors> batch_norm_backward(const Tensor& grad_out, const Tensor& input,
                                      const Tensor* weight, const Tensor* running_mean,
                                      const Tensor* running_var, const Tensor* save_mean,
                                      const Tensor* save_invstd, bool train, double eps,
                                      Ints output_mask) {
  const Tensor* mean = train ? save_mean : running_mean;
  const Tensor* spread = train ? save_invstd : running_var;
  if (input.numel() == 0) return reject("the input is empty");
  if (mean == nullptr || spread == nullptr) return reject("the statistics are missing");
  if (const auto dtype = check_channels(input, {weight, mean, spread}); !dtype)
    return reject(dtype.error());
  // The statistics that ATen does not read may have any shape, but not any dtype.
  const Status fits = first_failure(
      {check_dtypes(mean->dtype(), {running_mean, running_var, save_mean, save_invstd}),
       check_like(input.shape(), input.dtype(), {&grad_out})});
  if (!fits) return reject(fits.error());
  const Statistics statistics =
      train ? Statistics{*mean, *spread} : running_statistics(*mean, *spread, eps);
  return wanted_gradients(
      output_mask, normalize_backward(grad_out, input, NormGroups::across_batch(input.shape()),
                                      statistics, weight, {input.size(1)}, train));
}

/// A call's input, and tensors with an element for each channel.
struct DrawnBatch {
  explicit DrawnBatch(Draw& draw)
      : input(tensor(draw_channels(draw, 4), draw.dtype(kFloatTypes))),
        channels(tensor({input.shape[1]}, draw.one_in(4) ? math_type(input.dtype) : input.dtype)),
        positive(positive_tensor(channels.shape, channels.dtype)) {}

  TensorSpec input;
  TensorSpec channels;
  TensorSpec positive;
};

/// Training is rare here, and left to `no_stats`. It reads no running statistic, so each of its
/// rules holds with any Partials on them, and all of those have to be tried.
template <bool kRunning, bool kTrainingFlag>
Value::List batch_norm_call(Draw& draw) {
  const auto [input, channels, positive] = DrawnBatch(draw);
  Value::List args = {input, draw_parameter(draw, channels), draw_parameter(draw, channels)};
  if (kRunning) args.insert(args.end(), {channels, positive});
  if (kTrainingFlag) args.emplace_back(!kRunning || draw.one_in(12));
  args.insert(args.end(), {0.1, draw_eps(draw)});
  return args;
}

Value::List backward_call(Draw& draw) {
  const auto [input, channels, positive] = DrawnBatch(draw);
  const bool train = !draw.one_in(3);
  Value::List args = {
      input, input,          draw_parameter(draw, channels), Value(), Value(), Value(), Value(),
      train, draw_eps(draw), draw_output_mask(draw)};
  // Autograd passes both pairs of statistics, but the unread one multiplies the rules to try.
  const bool both = draw.one_in(6);
  for (const size_t first : {3, 5}) {
    if (!both && train != (first == 5)) continue;
    args[first] = channels;
    args[first + 1] = positive;
  }
  return args;
}

}  // namespace

Table batch_norm_family() {
  return {
      {"aten::_native_batch_norm_legit(Tensor input, Tensor? weight, Tensor? bias, "
       "Tensor(a!) running_mean, Tensor(b!) running_var, bool training, float momentum, "
       "float eps) -> (Tensor, Tensor, Tensor)",
       batch_norm, batch_norm_call<true, true>},
      {"aten::_native_batch_norm_legit.no_stats(Tensor input, Tensor? weight, Tensor? bias, "
       "bool training, float momentum, float eps) -> (Tensor, Tensor, Tensor)",
       batch_norm_without_stats, batch_norm_call<false, true>},
      {"aten::_native_batch_norm_legit_no_training(Tensor input, Tensor? weight, Tensor? bias, "
       "Tensor running_mean, Tensor running_var, float momentum, float eps) -> "
       "(Tensor, Tensor, Tensor)",
       batch_norm_no_training, batch_norm_call<true, false>},
      {"aten::native_batch_norm(Tensor input, Tensor? weight, Tensor? bias, Tensor? running_mean, "
       "Tensor? running_var, bool training, float momentum, float eps) -> (Tensor, Tensor, Tensor)",
       batch_norm, batch_norm_call<true, true>},
      {"aten::native_batch_norm_backward(Tensor grad_out, Tensor input, Tensor? weight, "
       "Tensor? running_mean, Tensor? running_var, Tensor? save_mean, Tensor? save_invstd, "
       "bool train, float eps, bool[3] output_mask) -> (Tensor, Tensor, Tensor)",
       batch_norm_backward, backward_call},
  };
}

}  // namespace shardcheck::kernels
