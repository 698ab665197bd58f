#pragma once

#include <rapidcheck.h>

#include "mesh/placement.h"
#include "op/draw.h"
#include "support/catch.h"

namespace shardcheck::testing {

/// Checks `law` on a hundred seeded draws. RC_PARAMS sets the seed.
template <class Law>
void for_all_draws(Law law) {
  REQUIRE(rc::check([&] {
    Draw draw(
        *rc::gen::noShrink(rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<uint64_t>())));
    law(draw);
  }));
}

inline Mesh draw_mesh(Draw& draw) {
  std::vector<int64_t> sizes(draw.between(1, kMaxMeshDims));
  for (int64_t& size : sizes) size = draw.between(1, 4);
  return Mesh(sizes);
}

/// Any nesting of the placements that such a tensor can have, but for a Norm.
inline Layout draw_layout(Draw& draw, int axes, int ndim, DType dtype) {
  Layout layout;
  while (layout.size() < axes) {
    const auto reduction = static_cast<Reduction>(draw.below(5));
    const int64_t kind = draw.below(5);
    if (kind == 0) layout.push_back(Placement::replicate());
    if (kind <= 2 && kind > 0 && ndim > 0) {
      layout.push_back(
          Placement::shard(static_cast<int>(draw.below(ndim)), draw.pick({1, 1, 2, 3})));
    }
    if (kind > 2 && can_reduce(reduction, dtype)) layout.push_back(Placement::partial(reduction));
  }
  return layout;
}

}  // namespace shardcheck::testing
