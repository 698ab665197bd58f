#include "engine/limits.h"

#include <fmt/format.h>

#include "base/error.h"

namespace shardcheck {

int64_t simulated_elements(const Call& call, const Mesh& mesh) {
  int64_t elements = 0;
  for (const TensorSpec* input : call.tensors()) {
    if (!is_valid_shape(Ints(input->shape.begin(), input->shape.end()))) {
      throw InputError(fmt::format("the shape {} is too large: the limit is {} elements a tensor",
                                   to_string(input->shape), kMaxElements));
    }
    elements += numel(input->shape);
  }
  if (elements * mesh.ranks() <= kMaxSimulatedElements) return elements * mesh.ranks();
  throw InputError(fmt::format(
      "{} input elements on {} ranks are past the limit of {} for the two multiplied; smaller "
      "sizes that divide the same way have the same rules",
      elements, mesh.ranks(), kMaxSimulatedElements));
}

}  // namespace shardcheck
