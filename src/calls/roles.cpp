#include "calls/roles.h"

#include <algorithm>
#include <initializer_list>
#include <tuple>

namespace shardcheck {
namespace {

bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

Role integer_role(std::string_view name) {
  if (name.starts_with("dim") || name.ends_with("_dim") || name.ends_with("_dims") ||
      name.ends_with("dimensions") || name.starts_with("axis") ||
      is_among(name, {"axes", "source", "destination", "permutation"})) {
    return Role::Dim;
  }
  const bool choice = name.ends_with("mode") || is_among(name, {"reduction", "normalization"});
  return choice ? Role::Choice : Role::Integer;
}

}  // namespace

Role role_of(const Parameter& parameter) {
  using Base = Type::Base;
  switch (parameter.type.base) {
    case Base::Tensor:
      return parameter.keyword_only && parameter.type.mutated ? Role::Output : Role::Operand;
    case Base::Int:
      return integer_role(parameter.name);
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

bool names_positions(std::string_view name) {
  return is_among(name, {"index", "indices", "idx", "ids", "target", "targets", "labels"});
}

bool names_mask(std::string_view name) { return name == "mask" || name == "condition"; }

bool names_sorted(std::string_view name) {
  return is_among(name, {"boundaries", "sorted_sequence", "bins"});
}

std::vector<TensorSpec*> operands(const Schema& schema, Call& call) {
  std::vector<TensorSpec*> tensors;
  for (size_t i = 0; i < call.args.size(); ++i) {
    if (role_of(schema.parameters[i]) == Role::Output) continue;
    for_each_leaf(call.args[i].value, [&](Value& leaf) {
      if (leaf.is<TensorSpec>()) tensors.push_back(&leaf.as<TensorSpec>());
    });
  }
  return tensors;
}

const TensorSpec* lead_tensor(const Call& call) {
  const TensorSpec* lead = nullptr;
  std::tuple<bool, int> best;
  for (const Argument& arg : call.args) {
    for_each_leaf(arg.value, [&](const Value& leaf) {
      if (!leaf.is<TensorSpec>()) return;
      const auto& tensor = leaf.as<TensorSpec>();
      const std::tuple merit(is_data(tensor) && !names_mask(arg.name), tensor.shape.size());
      if (lead != nullptr && merit <= best) return;
      lead = &tensor;
      best = merit;
    });
  }
  return lead;
}

int64_t largest_numel(const Call& call) {
  int64_t largest = 0;
  for (const TensorSpec* tensor : call.tensors()) largest = std::max(largest, numel(tensor->shape));
  return largest;
}

}  // namespace shardcheck
