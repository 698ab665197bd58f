#include <algorithm>

#include "kernels/families.h"
#include "kernels/nn/normalization.h"
#include "kernels/nn/output_mask.h"
#include "kernels/support/checks.h"

namespace shardcheck::kernels {
namespace {

/// How layer norm or group norm sees its input.
struct Plan {
  NormGroups groups;
  Shape statistics;
  Shape parameters;
};

Plan layer_plan(const Shape& shape, int first_normalized) {
  Shape statistics = shape;
  std::fill(statistics.begin() + first_normalized, statistics.end(), 1);
  const Shape parameters(Ints(shape).subspan(first_normalized));
  return {NormGroups::within_samples(numel(statistics), numel(parameters), 1, 1), statistics,
          parameters};
}

Expected<Plan> plan_layers(const Shape& shape, Ints normalized) {
  const auto first = static_cast<int>(shape.size() - std::ssize(normalized));
  if (normalized.empty() || first < 0 ||
      !std::ranges::equal(normalized, Ints(shape).subspan(first))) {
    return reject("the input's shape does not end with normalized_shape");
  }
  return layer_plan(shape, first);
}

Expected<Plan> plan_groups(const Tensor& input, int64_t batch, int64_t channels, int64_t spatial,
                           int64_t groups) {
  if (!is_valid_shape(Shape{batch, channels, spatial}) ||
      batch * channels * spatial != input.numel()) {
    return reject("N, C and HxW do not match the input");
  }
  if (channels * spatial == 0) return reject("only the batch may be empty");
  if (groups < 1 || channels % groups != 0) return reject("group does not divide the channels");
  return Plan{
      NormGroups::within_samples(batch, channels, spatial, groups), {batch, groups}, {channels}};
}

Expected<Tensors> forward(const Expected<Plan>& plan, const Tensor& input, const Tensor* weight,
                          const Tensor* bias, double eps) {
  if (!plan) return reject(plan.error());
  const auto dtype = parameter_dtype(input, {weight, bias});
  if (!dtype) return reject(dtype.error());
  if (const Status fits = check_like(plan->parameters, *dtype, {weight, bias}); !fits)
    return reject(fits.error());
  Statistics statistics = measure(input, plan->groups, eps, *dtype, plan->statistics);
  Tensor output = normalize(input, plan->groups, statistics, weight, bias);
  return forward_results(std::move(output), std::move(statistics));
}

Expected<Tensors> backward(const Expected<Plan>& plan, const Tensor& grad_out, const Tensor& input,
                           const Tensor& mean, const Tensor& rstd, const Tensor* weight,
                           const Tensor* bias, Ints output_mask) {
  if (!plan) return reject(plan.error());
  const auto dtype = parameter_dtype(input, {&mean, &rstd, weight, bias});
  if (!dtype) return reject(dtype.error());
  const Status fits = first_failure({check_like(plan->parameters, *dtype, {weight, bias}),
                                     check_like(input.shape(), input.dtype(), {&grad_out})});
  if (!fits) return reject(fits.error());
  if (mean.numel() != plan->groups.count() || rstd.numel() != mean.numel()) {
    return reject("mean and rstd must have an element for each normalised group");
  }
  return wanted_gradients(output_mask, normalize_backward(grad_out, input, plan->groups,
                                                          {mean, rstd}, weight, plan->parameters));
}

Expected<Tensors> layer_norm(const Tensor& input, Ints normalized, const Tensor* weight,
                             const Tensor* bias, double eps) {
  return forward(plan_layers(input.shape(), normalized), input, weight, bias, eps);
}

Expected<Tensors> layer_norm_backward(const Tensor& grad_out, const Tensor& input, Ints normalized,
                                      const Tensor& mean, const Tensor& rstd, const Tensor* weight,
                                      const Tensor* bias, Ints output_mask) {
  if (output_mask.size() != 3 || (output_mask[1] != 0 && weight == nullptr) ||
      (output_mask[2] != 0 && bias == nullptr)) {
    return reject("output_mask asks for the gradient of an absent parameter");
  }
  return backward(plan_layers(input.shape(), normalized), grad_out, input, mean, rstd, weight, bias,
                  output_mask);
}

Expected<Tensors> group_norm(const Tensor& input, const Tensor* weight, const Tensor* bias,
                             int64_t batch, int64_t channels, int64_t spatial, int64_t groups,
                             double eps) {
  return forward(plan_groups(input, batch, channels, spatial, groups), input, weight, bias, eps);
}

Expected<Tensors> group_norm_backward(const Tensor& grad_out, const Tensor& input,
                                      const Tensor& mean, const Tensor& rstd, const Tensor* weight,
                                      int64_t batch, int64_t channels, int64_t spatial,
                                      int64_t groups, Ints output_mask) {
  return backward(plan_groups(input, batch, channels, spatial, groups), grad_out, input, mean, rstd,
                  weight, nullptr, output_mask);
}

Value::List layer_norm_call(Draw& draw) {
  const Shape shape = draw.shape(1, 4);
  const Plan plan = layer_plan(shape, static_cast<int>(draw.below(shape.size())));
  const DType dtype = draw.dtype(kFloatTypes);
  const TensorSpec parameter = tensor(plan.parameters, draw.one_in(4) ? math_type(dtype) : dtype);
  return {tensor(shape, dtype), plan.parameters, draw_parameter(draw, parameter),
          draw_parameter(draw, parameter), draw_eps(draw)};
}

/// Never empty: nearly every combination of six inputs' placements would then hold.
Value::List layer_norm_backward_call(Draw& draw) {
  const Shape shape = draw.shape(1, draw.one_in(4) ? 3 : 2, 1);
  const Plan plan = layer_plan(shape, static_cast<int>(draw.below(shape.size())));
  const DType dtype = draw.dtype(kFloatTypes);
  const Value weight = draw_parameter(draw, tensor(plan.parameters, dtype));
  const Value bias = draw.flag() ? weight : Value();
  return {tensor(shape, dtype),
          tensor(shape, dtype),
          plan.parameters,
          tensor(plan.statistics, dtype),
          positive_tensor(plan.statistics, dtype),
          weight,
          bias,
          draw_output_mask(draw, !weight.is<None>(), !bias.is<None>())};
}

/// A call's input and number of groups.
struct DrawnGroups {
  DrawnGroups(Draw& draw, int max_ndim)
      : input(tensor(draw_channels(draw, max_ndim), draw.dtype(kFloatTypes))),
        parameter(tensor({input.shape[1]}, input.dtype)),
        groups(draw.between(1, input.shape[1])) {
    while (input.shape[1] % groups != 0) ++groups;
  }

  /// `tensors`, then N, C, HxW and group, then `last`.
  Value::List arguments(Value::List tensors, const Value& last) const {
    const Shape& shape = input.shape;
    tensors.insert(tensors.end(),
                   {shape[0], shape[1], numel(shape, 2, shape.size()), groups, last});
    return tensors;
  }

  TensorSpec input;
  TensorSpec parameter;
  int64_t groups;
};

Value::List group_norm_call(Draw& draw) {
  const DrawnGroups call(draw, draw.one_in(3) ? 4 : 3);
  const double eps = draw_eps(draw);
  return call.arguments(
      {call.input, draw_parameter(draw, call.parameter), draw_parameter(draw, call.parameter)},
      eps);
}

Value::List group_norm_backward_call(Draw& draw) {
  const DrawnGroups call(draw, 3);
  const Shape statistics{call.input.shape[0], call.groups};
  const Value weight = draw_parameter(draw, call.parameter);
  const bool affine = !weight.is<None>();
  return call.arguments({call.input, call.input, tensor(statistics, call.input.dtype),
                         positive_tensor(statistics, call.input.dtype), weight},
                        draw_output_mask(draw, affine, affine));
}

}  // namespace

Table layer_norm_family() {
  return {
      {"aten::native_layer_norm(Tensor input, SymInt[] normalized_shape, Tensor? weight, "
       "Tensor? bias, float eps) -> (Tensor, Tensor, Tensor)",
       layer_norm, layer_norm_call},
      {"aten::native_layer_norm_backward(Tensor grad_out, Tensor input, SymInt[] normalized_shape, "
       "Tensor mean, Tensor rstd, Tensor? weight, Tensor? bias, bool[3] output_mask) -> "
       "(Tensor, Tensor, Tensor)",
       layer_norm_backward, layer_norm_backward_call},
      {"aten::native_group_norm(Tensor input, Tensor? weight, Tensor? bias, SymInt N, SymInt C, "
       "SymInt HxW, int group, float eps) -> (Tensor, Tensor, Tensor)",
       group_norm, group_norm_call},
      {"aten::native_group_norm_backward(Tensor grad_out, Tensor input, Tensor mean, Tensor rstd, "
       "Tensor? weight, SymInt N, SymInt C, SymInt HxW, int group, bool[3] output_mask) -> "
       "(Tensor, Tensor, Tensor)",
       group_norm_backward, group_norm_backward_call},
  };
}

}  // namespace shardcheck::kernels
