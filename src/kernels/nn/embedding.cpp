#include <algorithm>

#include "kernels/families.h"
#include "kernels/nn/embedding_mask.h"
#include "kernels/support/checks.h"

namespace shardcheck::kernels {
namespace {

Expected<Tensor> embedding(const Tensor& weight, const Tensor& indices) {
  if (weight.ndim() != 2) return reject("weight must be 2-d");
  if (!is_index_type(indices.dtype())) return wrong_dtype(DType::Int64, indices.dtype());
  const int64_t width = weight.size(1);
  Shape shape = indices.shape();
  shape.push_back(width);
  Tensor result(weight.dtype(), shape);
  Cell* out = result.data<Cell>().data();
  for (const int64_t row : indices.data<int64_t>()) {
    if (row < 0 || row >= weight.size(0)) return bad_index(row, weight.size(0));
    out = std::copy_n(weight.data<Cell>().data() + row * width, width, out);
  }
  return result;
}

/// ATen skips an index outside the table here, unless it has to count them.
Expected<Tensor> embedding_backward(const Tensor& grad_output, const Tensor& indices,
                                    int64_t num_weights, int64_t padding_idx,
                                    bool scale_grad_by_freq) {
  if (!is_index_type(indices.dtype())) return wrong_dtype(DType::Int64, indices.dtype());
  if (grad_output.ndim() == 0 ||
      grad_output.numel() != indices.numel() * grad_output.shape().back()) {
    return mismatch(grad_output.shape(), indices.shape());
  }
  if (num_weights < 0) return reject("num_weights is negative");
  if (scale_grad_by_freq) {
    if (const Status fits = check_positions(indices, num_weights); !fits)
      return reject(fits.error());
  }
  const int64_t width = grad_output.shape().back();
  const bool scaled = scale_grad_by_freq && grad_output.dtype() != DType::Bool;
  const auto rows = indices.data<int64_t>();
  Tensor result = Tensor::zeros(grad_output.dtype(), {num_weights, width});
  with_storage(result.dtype(), [&]<class T>(T) {
    for (int64_t i = 0; i < indices.numel(); ++i) {
      if (rows[i] == padding_idx || rows[i] < 0 || rows[i] >= num_weights) continue;
      const T scale = T{1} / static_cast<T>(scaled ? std::ranges::count(rows, rows[i]) : 1);
      for (int64_t column = 0; column < width; ++column) {
        result.data<T>()[rows[i] * width + column] +=
            scale * grad_output.data<T>()[i * width + column];
      }
    }
  });
  return narrowed(std::move(result));
}

TensorSpec draw_indices(Draw& draw, int64_t rows) {
  return index_tensor(draw.shape(0, 2), rows, draw.one_in(4) ? DType::Int32 : DType::Int64);
}

int64_t draw_padding_idx(Draw& draw, int64_t rows) {
  return draw.one_in(3) ? draw.below(rows) : -1;
}

Value::List embedding_call(Draw& draw) {
  const Shape table = draw.shape(2, 2, 1);
  return {tensor(table, draw.dtype()), draw_indices(draw, table[0]),
          draw_padding_idx(draw, table[0])};
}

Value::List embedding_backward_call(Draw& draw) {
  const int64_t rows = draw.size(1);
  const TensorSpec indices = draw_indices(draw, rows);
  Shape shape = indices.shape;
  shape.push_back(draw.between(1, 5));
  return {tensor(shape, draw.dtype(kFloatTypes)), indices, rows, draw_padding_idx(draw, rows),
          draw.one_in(3)};
}

}  // namespace

Table embedding_family() {
  return {
      {"aten::embedding(Tensor weight, Tensor indices, SymInt padding_idx=-1, "
       "bool scale_grad_by_freq=False, bool sparse=False) -> Tensor",
       embedding, embedding_call, embedding_rewrites()},
      {"aten::embedding_dense_backward(Tensor grad_output, Tensor indices, SymInt num_weights, "
       "SymInt padding_idx, bool scale_grad_by_freq) -> Tensor",
       embedding_backward, embedding_backward_call},
  };
}

}  // namespace shardcheck::kernels
