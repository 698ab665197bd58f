#include "kernels/aten/reduce.h"

namespace shardcheck::kernels {

Expected<DimSet> reduced_dims(OptionalDims dims, int ndim) {
  if (!dims || dims->empty()) return DimSet().set();
  return dim_set(*dims, ndim);
}

Reduction::Reduction(const Shape& input, DimSet dims, bool keepdim) {
  for (int dim = 0; dim < input.size(); ++dim) {
    if (dims[dim]) count_ *= input[dim];
    if (keepdim || !dims[dim]) shape_.push_back(dims[dim] ? 1 : input[dim]);
  }
  int64_t from = 1;
  int64_t to = 1;
  for (int dim = input.size() - 1; dim >= 0; --dim) {
    walk_.wrap(input[dim], {from, dims[dim] ? 0 : to});
    from *= input[dim];
    if (!dims[dim]) to *= input[dim];
  }
}

}  // namespace shardcheck::kernels
