#include "op/roles.h"

#include <algorithm>
#include <array>
#include <initializer_list>
#include <string_view>

#include "op/schema.h"

namespace shardcheck {
namespace {

bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

Role tensor_role(std::string_view name) {
  if (is_among(name, {"index", "indices", "idx", "ids", "target", "targets", "labels"})) {
    return Role::Index;
  }
  if (name.ends_with("offsets") || name.ends_with("offs") || name.ends_with("indptr") ||
      name.starts_with("cu_seqlens") || name.starts_with("cum_seq")) {
    return Role::Offsets;
  }
  if (name.ends_with("lengths") || name.ends_with("batch_sizes")) return Role::Lengths;
  if (name.ends_with("pivots")) return Role::Pivots;
  if (is_among(name, {"mask", "condition"})) return Role::Mask;
  return is_among(name, {"boundaries", "sorted_sequence", "bins"}) ? Role::Boundaries : Role::Data;
}

/// In a model's code `head_dim` and its like are sizes.
bool names_a_width(std::string_view name) {
  return std::ranges::any_of(
      std::array{"head", "embed", "hidden", "model", "latent", "intermediate", "rotary", "rope"},
      [&](std::string_view word) { return name.find(word) != std::string_view::npos; });
}

Role integer_role(std::string_view name, bool is_list) {
  if (names_a_width(name) && !is_list) return Role::Integer;
  if (name.starts_with("dim") || name.ends_with("_dim") || name.ends_with("_dims") ||
      name.ends_with("dimensions") || name.starts_with("axis") ||
      is_among(name, {"axes", "source", "destination", "permutation"})) {
    return Role::Dim;
  }
  if (name.ends_with("mode") || is_among(name, {"reduction", "normalization"})) return Role::Choice;
  if (!is_list) return Role::Integer;
  if (is_among(name, {"size", "sizes", "shape", "input_size", "input_sizes", "input_shape",
                      "self_size", "self_sizes"})) {
    return Role::Shape;
  }
  const bool has_sizes =
      name.ends_with("size") || name.ends_with("sizes") || name.ends_with("shape");
  return has_sizes ? Role::Sizes : Role::Integer;
}

}  // namespace

Role conventional_role(const Parameter& parameter) {
  using Base = Type::Base;
  switch (parameter.type.base) {
    case Base::Tensor:
      return parameter.keyword_only && parameter.type.mutated ? Role::Output
                                                              : tensor_role(parameter.name);
    case Base::Int:
      return integer_role(parameter.name, parameter.type.list);
    case Base::Float:
    case Base::Scalar:
      return Role::Number;
    case Base::Bool:
      return is_among(parameter.name, {"pin_memory", "non_blocking", "assume_unique", "unsafe"})
                 ? Role::Setting
                 : Role::Flag;
    case Base::String:
      return Role::Text;
    case Base::DType:
      return Role::DType;
    case Base::Other:
      break;
  }
  return Role::Setting;
}

}  // namespace shardcheck
