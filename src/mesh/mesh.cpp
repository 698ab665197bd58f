#include "mesh/mesh.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/error.h"
#include "base/grammar.h"
#include "base/text.h"

namespace shardcheck {

Mesh::Mesh(Ints sizes) {
  if (sizes.empty() || sizes.size() > kMaxMeshDims) {
    throw InputError(
        fmt::format("a mesh has 1 to {} dimensions, not {}", kMaxMeshDims, sizes.size()));
  }
  for (const int64_t size : sizes) {
    if (size < 1) throw InputError(fmt::format("a mesh size must be at least 1, not {}", size));
    if (size > kMaxRanks / ranks_) {
      throw InputError(fmt::format("the mesh has more ranks than the limit of {}", kMaxRanks));
    }
    sizes_.push_back(size);
    ranks_ *= static_cast<int>(size);
  }
}

std::string to_string(const Mesh& mesh) {
  return join(mesh.sizes(), "x", [](int64_t size) { return std::to_string(size); });
}

Mesh parse_mesh(std::string_view text) {
  using namespace grammar;
  struct Builder {
    std::vector<int64_t> sizes;
    void add(std::string_view digits) {
      const auto size = parse_number(digits);
      if (!size || *size != std::trunc(*size)) fail(digits, "expected sizes such as 4 or 2x3");
      sizes.push_back(static_cast<int64_t>(std::clamp(*size, -1e15, 1e15)));
    }
  };
  using Sizes =
      seq<peg::list<Number<&Builder::add>, Sign<"x">>, End<"expected sizes such as 4 or 2x3">>;
  return Mesh(parse<Sizes, Builder>(text, "mesh").sizes);
}

}  // namespace shardcheck
