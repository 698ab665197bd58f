#pragma once

#include <string>

#include "engine/verdict.h"

namespace shardcheck::views {

/// A counterexample's tensors as HTML grids, coloured by rank and with the wrong elements marked.
std::string draw_grids(const Counterexample& example);

}  // namespace shardcheck::views
