#include <algorithm>

#include "kernels/nn/families.h"

namespace shardcheck::kernels {
namespace {

Expected<Tensor> embedding(const Tensor& weight, const Tensor& indices) {
  if (weight.ndim() != 2) return reject("weight must be 2-d");
  if (indices.dtype() != DType::Int64 && indices.dtype() != DType::Int32)
    return reject("indices must be int32 or int64");
  const int64_t width = weight.size(1);
  Shape shape = indices.shape();
  shape.push_back(width);
  Tensor result(weight.dtype(), shape);
  Cell* out = result.data<Cell>().data();
  for (const int64_t row : indices.data<int64_t>()) {
    if (row < 0 || row >= weight.size(0)) return reject("an index is out of range");
    out = std::copy_n(weight.data<Cell>().data() + row * width, width, out);
  }
  return result;
}

Value::List embedding_call(Draw& draw) {
  const Shape table = draw.shape(2, 2, 1);
  return {tensor(table, draw.dtype()), index_tensor(draw.shape(0, 2), table[0])};
}

}  // namespace

Table embedding_family() {
  return {
      {"aten::embedding(Tensor weight, Tensor indices, SymInt padding_idx=-1, "
       "bool scale_grad_by_freq=False, bool sparse=False) -> Tensor",
       embedding, embedding_call},
  };
}

}  // namespace shardcheck::kernels
