#pragma once

#include <algorithm>
#include <array>
#include <initializer_list>

#include "base/expected.h"
#include "op/draw.h"

namespace shardcheck::kernels {

/// A tensor seen as [batch, channels, spatial], and cut into the groups of elements that are
/// normalised together. Weight and bias go by channel.
///
/// Batch norm has a group for each channel, across the batch. Group norm cuts each sample's
/// channels into several groups, and layer norm is group norm with one group.
class NormGroups {
 public:
  static NormGroups across_batch(const Shape& shape) {
    return {shape[1], shape[0], 1, shape[1], numel(shape, 2, shape.size())};
  }
  static NormGroups within_samples(int64_t batch, int64_t channels, int64_t spatial,
                                   int64_t groups) {
    return {batch * groups, 1, channels / groups, channels, spatial};
  }

  int64_t count() const { return count_; }
  /// Elements in a group.
  double size() const { return static_cast<double>(samples_ * width_ * spatial_); }

  /// Calls `visit(position, channel)` for each element of a group.
  template <class Visit>
  void for_each(int64_t group, Visit visit) const {
    if (width_ == 0) return;
    const int64_t first_channel = group * width_ % channels_;
    for (int64_t sample = 0; sample < samples_; ++sample) {
      int64_t position = (sample * channels_ + group * width_) * spatial_;
      for (int64_t channel = first_channel; channel < first_channel + width_; ++channel) {
        for (int64_t i = 0; i < spatial_; ++i) visit(position++, channel);
      }
    }
  }

 private:
  NormGroups(int64_t count, int64_t samples, int64_t width, int64_t channels, int64_t spatial)
      : count_(count), samples_(samples), width_(width), channels_(channels), spatial_(spatial) {}

  int64_t count_;
  /// How many samples and channels a group spans.
  int64_t samples_;
  int64_t width_;
  int64_t channels_;
  int64_t spatial_;
};

/// Each group's mean and the reciprocal of its standard deviation.
struct Statistics {
  Tensor mean;
  Tensor rstd;
};

/// The dtype that the parameters share: the input's, or float32 beside a half-precision input.
Expected<DType> parameter_dtype(const Tensor& input,
                                std::initializer_list<const Tensor*> parameters);

/// The groups' statistics, not yet rounded, as tensors of `dtype` and `shape`.
Statistics measure(const Tensor& input, const NormGroups& groups, double eps, DType dtype,
                   const Shape& shape);

Tensor normalize(const Tensor& input, const NormGroups& groups, const Statistics& statistics,
                 const Tensor* weight, const Tensor* bias);

/// What a forward operator returns: the output, the means and the reciprocal deviations.
Tensors forward_results(Tensor output, Statistics statistics);

/// The gradients of the input, and of a weight and a bias of `parameter_shape`. `measured` says
/// that the statistics came from the input, so that the gradient flows through them.
std::array<Tensor, 3> normalize_backward(const Tensor& grad_out, const Tensor& input,
                                         const NormGroups& groups, const Statistics& statistics,
                                         const Tensor* weight, const Shape& parameter_shape,
                                         bool measured = true);

/// A small [batch, channels, ...] shape. The norms have many inputs, and so many rules to try.
inline Shape draw_channels(Draw& draw, int max_ndim) {
  Shape shape = draw.shape(2, max_ndim, 1);
  for (int dim = 2; dim < shape.size(); ++dim) shape[dim] = std::min<int64_t>(shape[dim], 5 - dim);
  return shape;
}

/// A weight or a bias. Each multiplies the rules to try, so it is absent half the time.
inline Value draw_parameter(Draw& draw, const TensorSpec& parameter) {
  if (draw.flag()) return parameter;
  return {};
}

inline double draw_eps(Draw& draw) { return draw.pick({1e-5, 1e-5, 0.5}); }

/// A variance or a reciprocal deviation.
inline TensorSpec positive_tensor(const Shape& shape, DType dtype) {
  return tensor(shape, dtype, 0.25, 4);
}

}  // namespace shardcheck::kernels
