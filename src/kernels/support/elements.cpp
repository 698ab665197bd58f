#include "kernels/support/elements.h"

#include <algorithm>

#include "kernels/support/promotion.h"

namespace shardcheck::kernels {

void Elements::convert(const Tensor& tensor, DType dtype) {
  if (tensor.numel() == 1) {
    single_ = cell_of(first_element(tensor), dtype);
    cells_ = &single_;
  } else if (tensor.dtype() != dtype) {
    cells_ = copy_.emplace(tensor.to(dtype)).data<Cell>().data();
  } else if (std::ranges::any_of(tensor.data<int64_t>(), [](int64_t byte) { return byte > 1; })) {
    copy_.emplace(tensor.clone()).narrow();
    cells_ = copy_->data<Cell>().data();
  }
}

}  // namespace shardcheck::kernels
