#pragma once

#include "kernels/definition.h"

namespace shardcheck::kernels {

/// `with mask`: each rank looks up the rows that it holds, and gives zeros for the others.
std::span<const Rewrite> embedding_rewrites();

}  // namespace shardcheck::kernels
