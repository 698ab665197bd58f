#pragma once

#include <span>
#include <vector>

#include "mesh/mesh.h"
#include "mesh/placement.h"
#include "tensor/tensor.h"

namespace shardcheck {

/// One tensor as each rank holds it.
using Locals = std::span<const Tensor* const>;

/// The address of each tensor, as `Locals` wants them.
std::vector<const Tensor*> addresses_of(TensorList tensors);

/// Whether each rank holds exactly the shape and dtype that `layout` gives it of such a tensor.
bool has_local_shapes(Locals locals, const Layout& layout, const Mesh& mesh, const Tensor& like);

/// How many views `recombine` has of a layout. Replicas should be interchangeable, so each way to
/// choose among them is a view, and the locals are a valid split only if all give the same.
int view_count(const Layout& layout, const Mesh& mesh);

/// The tensor of `shape` that `locals` stand for, innermost axis first. They must have their local
/// shapes. Floats are reduced in double precision and not rounded to their dtype, which keeps the
/// reduction's own error out of a comparison. NaN wins a minimum or maximum.
Tensor recombine(Locals locals, const Layout& layout, const Mesh& mesh, const Shape& shape,
                 int view = 0);

/// The uncut shares that `decompose` would have given for these locals.
Tensors shares_of(Locals locals, const Layout& layout, const Mesh& mesh, const Shape& shape);

}  // namespace shardcheck
