#include <algorithm>
#include <cmath>

#include "kernels/aten/calls.h"
#include "kernels/aten/matmul.h"
#include "kernels/families.h"
#include "kernels/support/checks.h"
#include "kernels/support/elements.h"

namespace shardcheck::kernels {
namespace {

/// `grouped` with each head repeated for the query heads of its group.
Expected<Tensor> ungrouped(const Tensor& grouped, const Tensor& query) {
  if (grouped.ndim() < 3 || query.ndim() < 3) return reject("enable_gqa needs a head dimension");
  const int dim = grouped.ndim() - 3;
  const int64_t groups = grouped.size(dim);
  const int64_t heads = query.size(query.ndim() - 3);
  if (groups == 0 || heads % groups != 0) return reject("the heads do not form whole groups");
  Shape shape = grouped.shape();
  shape.insert(dim + 1, 1);
  return expanded(grouped.reshaped(shape), resized(shape, dim + 1, heads / groups))
      .reshaped(resized(grouped.shape(), dim, heads));
}

/// Scales `scores` and adds the mask, in which false stands for -inf.
Status adjust_scores(Tensor& scores, double scale, const Tensor* mask, bool is_causal) {
  if (mask != nullptr && !broadcasts_to(mask->shape(), scores.shape())) {
    return mismatch(mask->shape(), scores.shape());
  }
  const Tensor bias = mask != nullptr ? expanded(*mask, scores.shape()) : Tensor();
  const int64_t columns = scores.shape().back();
  const int64_t rows = scores.size(scores.ndim() - 2);
  for (int64_t i = 0; i < scores.numel(); ++i) {
    double& score = scores.data<double>()[i];
    score *= scale;
    if (mask != nullptr) score += is_float(bias.dtype()) ? bias.at(i) : std::log(bias.at(i));
    if (is_causal && i % columns > i / columns % rows) score -= HUGE_VAL;
  }
  return kOk;
}

/// The softmax of each row. One that is masked out whole gives zeros.
void weigh_rows(Tensor& scores) {
  for (int64_t start = 0; start < scores.numel(); start += scores.shape().back()) {
    const auto row = scores.data<double>().subspan(start, scores.shape().back());
    double peak = -HUGE_VAL;
    double total = 0;
    for (const double score : row) peak = kLarger(peak, score);
    for (double& score : row) total += score = std::exp(score - peak);
    for (double& score : row) score = peak == -HUGE_VAL ? 0 : score / total;
  }
}

Status check_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                       const Tensor* mask, bool is_causal) {
  const DType dtype = query.dtype();
  if (!is_float(dtype)) return unsupported(dtype);
  for (const Tensor* operand : {&query, &key, &value}) {
    if (operand->dtype() != dtype) return wrong_dtype(dtype, operand->dtype());
    if (operand->ndim() < 2) return reject("query, key and value need at least 2 dimensions");
  }
  if (mask == nullptr) return kOk;
  if (is_causal) return reject("attn_mask and is_causal exclude each other");
  if (mask->dtype() != DType::Bool && mask->dtype() != DType::Float32 && mask->dtype() != dtype) {
    return wrong_dtype(dtype, mask->dtype());
  }
  return kOk;
}

Expected<Tensor> attention(const Tensor& query, const Tensor& key, const Tensor& value,
                           const Tensor* mask, double dropout, bool is_causal,
                           std::optional<double> scale, bool enable_gqa) {
  if (dropout != 0) return reject("dropout is random; use --kernels torch");
  const Status valid = check_attention(query, key, value, mask, is_causal);
  if (!valid) return reject(valid.error());
  // As in ATen, no values or no queries give zeros, whatever the other sizes are.
  if (value.numel() == 0 || query.size(query.ndim() - 2) == 0) {
    return Tensor::zeros(query.dtype(),
                         resized(query.shape(), query.ndim() - 1, value.shape().back()));
  }
  const auto keys = enable_gqa ? ungrouped(key, query) : key;
  if (!keys) return reject(keys.error());
  const auto values = enable_gqa ? ungrouped(value, query) : value;
  if (!values) return reject(values.error());

  auto scores = multiply(query, transposed(*keys));
  if (!scores) return scores;
  const double usual = 1 / std::sqrt(std::max<double>(query.shape().back(), 1));
  const Status adjusted = adjust_scores(*scores, scale.value_or(usual), mask, is_causal);
  if (!adjusted) return reject(adjusted.error());
  weigh_rows(*scores);
  return multiply(*scores, *values).map(narrowed);
}

Value::List attention_call(Draw& draw) {
  const DType dtype = draw.dtype(kFloatTypes);
  const bool grouped = draw.one_in(3);
  const auto small = [&] { return draw.between(1, 4); };
  Shape key = {draw.between(1, 3), small(), small()};
  if (draw.flag()) key.insert(0, draw.between(1, 3));
  const int last = key.size() - 1;
  Shape query = resized(key, last - 1, small());
  if (grouped) query[last - 2] *= 2;
  const Shape value = draw.flag() ? key : resized(key, last, small());

  Value mask;
  if (draw.one_in(3)) {
    Shape shape = draw.broadcastable(resized(query, last, key[last - 1]));
    while (shape.size() < 2) shape.insert(0, 1);
    mask = draw.flag() ? tensor(shape, DType::Bool) : tensor(shape, dtype, -4, 4);
  }
  // Larger scores saturate the softmax, which then hides all keys but one.
  return {tensor(query, dtype, -2, 2),
          tensor(key, dtype, -2, 2),
          tensor(value, dtype),
          mask,
          0.0,
          mask.is<None>() && draw.flag(),
          draw.maybe(draw.pick({0.25, 1.0})),
          grouped};
}

}  // namespace

Table attention_family() {
  return {
      {"aten::scaled_dot_product_attention(Tensor query, Tensor key, Tensor value, Tensor? "
       "attn_mask=None, float dropout_p=0., bool is_causal=False, *, float? scale=None, bool "
       "enable_gqa=False) -> Tensor",
       attention, attention_call}};
}

}  // namespace shardcheck::kernels
