#pragma once

#include <rapidcheck.h>

#include "op/draw.h"
#include "support/catch.h"

namespace shardcheck::testing {

/// For the choices of a law that are no part of its case. RC_PARAMS sets the seed.
inline Draw any_draw() {
  return Draw(
      *rc::gen::noShrink(rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<uint64_t>())));
}

/// Checks `law` on a hundred cases, and shows the smallest that breaks it.
template <class T, class Law>
void for_all(const rc::Gen<T>& cases, Law law) {
  REQUIRE(rc::check([&] { law(*cases); }));
}

}  // namespace shardcheck::testing
