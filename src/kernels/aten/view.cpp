#include "kernels/aten/view.h"

#include "kernels/support/walk.h"

namespace shardcheck::kernels {

void copy_view(const Tensor& source, const View& from, Tensor& target, const View& to) {
  Walk<2> walk;
  for (int dim = from.shape.size() - 1; dim >= 0; --dim) {
    walk.wrap(from.shape[dim], {from.strides[dim], to.strides[dim]});
  }
  const Cell* in = source.data<Cell>().data();
  Cell* out = target.data<Cell>().data();
  walk.for_each([=](auto at) { out[at[1]] = in[at[0]]; }, {from.offset, to.offset});
}

Tensor read_view(const Tensor& tensor, const View& view) {
  Tensor result(tensor.dtype(), view.shape);
  copy_view(tensor, view, result, View(view.shape));
  return result;
}

}  // namespace shardcheck::kernels
