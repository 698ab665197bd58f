#include <algorithm>

#include "kernels/families.h"
#include "kernels/nn/output_mask.h"
#include "kernels/nn/spatial.h"
#include "kernels/support/checks.h"
#include "kernels/support/walk.h"

namespace shardcheck::kernels {
namespace {

struct Options {
  Ints stride;
  Ints padding;
  Ints dilation;
  bool transposed;
  Ints output_padding;
  int64_t groups;
};

/// The size of a transposed convolution's output, which is the side that the windows slide over.
int64_t transposed_size(const Axis& axis, int64_t output_padding) {
  return axis.source(axis.out - 1, axis.kernel - 1) + 1 - axis.padding + output_padding;
}

/// Which elements of the input, the weight and the output meet in a convolution.
///
/// Windows slide over an *image* and each gives one *feature*. An ordinary convolution takes the
/// image and a transposed one returns it, so both, and their gradients, are the same sum.
class Convolution {
 public:
  static Expected<Convolution> plan(const Shape& input, const Shape& weight,
                                    const Options& options) {
    const int ndim = weight.size() - 2;
    if (ndim < 1 || ndim > Volume::kAxes || input.size() != weight.size()) {
      return reject("input and weight must both have 3, 4 or 5 dims");
    }
    const int64_t groups = options.groups;
    if (groups < 1 || weight[0] < groups || weight[0] % groups != 0) {
      return reject("the weight's first dim is not a positive multiple of groups");
    }
    if (input[1] != (options.transposed ? weight[0] : weight[1] * groups)) {
      return reject("the input's channels do not match the weight's");
    }
    if (options.transposed && weight[1] == 0) return reject("the weight is empty");
    Convolution result(input, weight, options);
    if (const Status fits = result.place_windows(options); !fits) return reject(fits.error());
    return result;
  }

  const Shape& output() const { return output_; }
  bool is_dilated() const { return volume_.product(&Axis::dilation) > 1; }

  /// Calls `visit(input, weight, output)` with the three positions of each product.
  template <class Visit>
  void for_each_product(Visit visit) const {
    const int64_t image_size = volume_.product(&Axis::in);
    const int64_t feature_size = volume_.product(&Axis::out);
    const int64_t kernel_size = volume_.product(&Axis::kernel);
    const int64_t features_in_group = weight_[0] / groups_;
    if (numel(output_) == 0) return;
    volume_.for_each_tap([&](int64_t tap, int64_t window, int64_t source) {
      for (int64_t group = 0; group < output_[0] * groups_; ++group) {
        const int64_t first_filter = group % groups_ * features_in_group;
        for (int64_t f = 0; f < features_in_group; ++f) {
          const int64_t feature = (group * features_in_group + f) * feature_size + window;
          for (int64_t c = 0; c < weight_[1]; ++c) {
            const int64_t image = (group * weight_[1] + c) * image_size + source;
            const int64_t weight = ((first_filter + f) * weight_[1] + c) * kernel_size + tap;
            visit(transposed_ ? feature : image, weight, transposed_ ? image : feature);
          }
        }
      }
    });
  }

 private:
  Convolution(const Shape& input, const Shape& weight, const Options& options)
      : volume_(input, input.size() - 2),
        weight_(weight),
        output_(input),
        groups_(options.groups),
        transposed_(options.transposed) {
    output_[1] = transposed_ ? weight[1] * groups_ : weight[0];
  }

  Status place_windows(const Options& options) {
    Volume extra = volume_;
    if (!volume_.set_windows(Ints(weight_).subspan(2), options.stride, options.padding,
                             options.dilation) ||
        !extra.assign(&Axis::padding, options.output_padding) || !extra.is_valid()) {
      return reject("the kernel's size, stride, padding or dilation is invalid");
    }
    // ATen answers a call with no batch or no channels from its shapes alone.
    const bool computed = output_[0] != 0 && weight_[1] != 0;
    if (computed && volume_.product(&Axis::in) == 0) return reject("a spatial dimension is empty");
    for (size_t i = 0; i < volume_.axes().size(); ++i) {
      Axis& axis = volume_.axes()[i];
      const int64_t output_padding = extra.axes()[i].padding;
      if (transposed_ && computed && output_padding >= std::max(axis.stride, axis.dilation)) {
        return reject("output_padding must be smaller than stride or dilation");
      }
      int64_t& size = transposed_ ? axis.in : axis.out;
      size = transposed_ ? transposed_size(axis, output_padding) : axis.window_count();
      if (size < 1) return reject("the input is smaller than the kernel");
    }
    output_ = volume_.resized(output_, transposed_ ? &Axis::in : &Axis::out);
    return kOk;
  }

  Volume volume_;
  Shape weight_;
  Shape output_;
  int64_t groups_;
  bool transposed_;
};

/// Calls `visit(position, channel)` for each element of a [batch, channels, ...] tensor.
template <class Visit>
void for_each_channel(const Shape& shape, Visit visit) {
  const Shape planes = {shape[0], shape[1], numel(shape, 2, shape.size())};
  broadcast_walk(planes, Shape{shape[1], 1}).for_each([&](auto at) { visit(at[0], at[1]); });
}

Expected<Tensor> convolution(const Tensor& input, const Tensor& weight, const Tensor* bias,
                             Ints stride, Ints padding, Ints dilation, bool transposed,
                             Ints output_padding, int64_t groups) {
  const auto plan =
      Convolution::plan(input.shape(), weight.shape(),
                        {stride, padding, dilation, transposed, output_padding, groups});
  if (!plan) return reject(plan.error());
  const DType dtype = input.dtype();
  if (const Status fits = check_like({plan->output()[1]}, dtype, {bias}); !fits)
    return reject(fits.error());
  if (weight.dtype() != dtype) return wrong_dtype(dtype, weight.dtype());
  if (input.size(1) == 0) return Tensor(dtype, resized(plan->output(), 1, 0));
  if (input.size(0) == 0) return Tensor(dtype, plan->output());
  const bool takes_any_number = !transposed && !plan->is_dilated();
  if (dtype == DType::Bool || (dtype < DType::Int64 && !takes_any_number))
    return unsupported(dtype);

  Tensor result = Tensor::zeros(dtype, plan->output());
  with_storage(dtype, [&]<class T>(T) {
    const auto x = input.data<T>();
    const auto w = weight.data<T>();
    const auto y = result.data<T>();
    plan->for_each_product([=](int64_t i, int64_t k, int64_t o) { y[o] += x[i] * w[k]; });
    if (bias == nullptr) return;
    for_each_channel(result.shape(), [&](int64_t o, int64_t c) { y[o] += bias->data<T>()[c]; });
  });
  return narrowed(std::move(result));
}

Expected<Tensors> convolution_backward(const Tensor& grad_output, const Tensor& input,
                                       const Tensor& weight, std::optional<Ints> bias_sizes,
                                       Ints stride, Ints padding, Ints dilation, bool transposed,
                                       Ints output_padding, int64_t groups, Ints output_mask) {
  const auto plan =
      Convolution::plan(input.shape(), weight.shape(),
                        {stride, padding, dilation, transposed, output_padding, groups});
  if (!plan) return reject(plan.error());
  if (!transposed && std::ranges::any_of(output_padding, std::identity())) {
    return reject("output_padding is for transposed convolutions");
  }
  const DType dtype = input.dtype();
  if (!is_float(dtype)) return unsupported(dtype);
  if (weight.dtype() != dtype) return wrong_dtype(dtype, weight.dtype());
  if (const Status fits = check_like(plan->output(), dtype, {&grad_output}); !fits)
    return reject(fits.error());

  std::array gradients = {Tensor::zeros(dtype, input.shape()), Tensor::zeros(dtype, weight.shape()),
                          Tensor::zeros(dtype, {grad_output.size(1)})};
  // For an empty input ATen gives zeros, and only then does it read `bias_sizes`.
  if (input.numel() == 0) {
    if (bias_sizes && is_valid_shape(*bias_sizes))
      gradients[2] = Tensor::zeros(dtype, Shape(*bias_sizes));
    return wanted_gradients(output_mask, std::move(gradients));
  }
  const auto x = input.data<double>();
  const auto w = weight.data<double>();
  const auto dy = grad_output.data<double>();
  const auto dx = gradients[0].data<double>();
  const auto dw = gradients[1].data<double>();
  const auto db = gradients[2].data<double>();
  plan->for_each_product([=](int64_t i, int64_t k, int64_t o) {
    dx[i] += dy[o] * w[k];
    dw[k] += dy[o] * x[i];
  });
  for_each_channel(grad_output.shape(), [=](int64_t o, int64_t c) { db[c] += dy[o]; });
  return wanted_gradients(output_mask, std::move(gradients));
}

struct DrawnConvolution {
  Shape input;
  Shape weight;
  Shape output;
  /// From `stride` to `groups`.
  Value::List options;
};

DrawnConvolution draw_convolution(Draw& draw) {
  const int ndim = draw.pick({1, 1, 2, 2, 2, 3});
  const bool transposed = draw.one_in(4);
  const int64_t groups = draw.one_in(4) ? 2 : 1;
  Shape image = draw_image(draw, ndim);
  image[1] = groups * std::min(image[1], 4 / groups);
  const Volume volume = draw_windows(draw, image, ndim, true);
  Shape features = volume.resized(image);
  features[1] = groups * draw.between(1, 4 / groups);
  Shape weight = volume.resized(image, &Axis::kernel);
  weight[0] = features[1];
  weight[1] = image[1] / groups;

  Shape output_padding;
  for (const Axis& axis : volume.axes()) {
    output_padding.push_back(transposed ? axis.in - transposed_size(axis, 0) : 0);
  }
  return {transposed ? features : image,
          weight,
          transposed ? image : features,
          {list_of(volume, &Axis::stride), list_of(volume, &Axis::padding),
           list_of(volume, &Axis::dilation), transposed, output_padding, groups}};
}

Value::List convolution_call(Draw& draw) {
  auto [input, weight, output, args] = draw_convolution(draw);
  const DType dtype = draw.dtype(std::span(kNumberTypes).last(kFloatTypes.size() + 1));
  args.insert(args.begin(), {tensor(input, dtype), tensor(weight, dtype),
                             draw.maybe(tensor({output[1]}, dtype))});
  return std::move(args);
}

Value::List convolution_backward_call(Draw& draw) {
  auto [input, weight, output, args] = draw_convolution(draw);
  const DType dtype = draw.dtype(kFloatTypes);
  args.insert(args.begin(), {tensor(output, dtype), tensor(input, dtype), tensor(weight, dtype),
                             Shape{output[1]}});
  // For the bias's gradient alone, some of PyTorch's backends return the weight's too.
  Value::List mask = draw_output_mask(draw).as<Value::List>();
  if (mask[2] == Value(true)) mask[1] = true;
  args.emplace_back(std::move(mask));
  return std::move(args);
}

}  // namespace

Table convolution_family() {
  return {
      {"aten::convolution(Tensor input, Tensor weight, Tensor? bias, SymInt[] stride, "
       "SymInt[] padding, SymInt[] dilation, bool transposed, SymInt[] output_padding, "
       "SymInt groups) -> Tensor",
       convolution, convolution_call},
      {"aten::convolution_backward(Tensor grad_output, Tensor input, Tensor weight, "
       "SymInt[]? bias_sizes, SymInt[] stride, SymInt[] padding, SymInt[] dilation, "
       "bool transposed, SymInt[] output_padding, SymInt groups, bool[3] output_mask) -> "
       "(Tensor, Tensor, Tensor)",
       convolution_backward, convolution_backward_call},
  };
}

}  // namespace shardcheck::kernels
