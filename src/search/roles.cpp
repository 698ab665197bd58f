#include "search/roles.h"

#include <algorithm>
#include <tuple>

#include "base/unique.h"

namespace shardcheck {

std::vector<TensorSpec*> operands(const Schema& schema, Call& call) {
  std::vector<TensorSpec*> tensors;
  for (size_t i = 0; i < call.args.size(); ++i) {
    if (schema.parameters[i].role == Role::Output) continue;
    for_each_leaf(call.args[i].value, [&](Value& leaf) {
      if (leaf.is<TensorSpec>()) tensors.push_back(&leaf.as<TensorSpec>());
    });
  }
  return tensors;
}

std::vector<size_t> owners_of(const Call& call) {
  std::vector<size_t> owners;
  for (size_t arg = 0; arg < call.args.size(); ++arg) {
    for_each_leaf(call.args[arg].value, [&](const Value& leaf) {
      if (leaf.is<TensorSpec>()) owners.push_back(arg);
    });
  }
  return owners;
}

const TensorSpec* lead_tensor(const Schema& schema, const Call& call) {
  const TensorSpec* lead = nullptr;
  std::tuple<bool, int> best;
  for (const Argument& arg : call.args) {
    for_each_leaf(arg.value, [&](const Value& leaf) {
      if (!leaf.is<TensorSpec>()) return;
      const auto& tensor = leaf.as<TensorSpec>();
      const bool is_mask = schema.find(arg.name)->role == Role::Mask;
      const std::tuple merit(is_data(tensor) && !is_mask, tensor.shape.size());
      if (lead != nullptr && merit <= best) return;
      lead = &tensor;
      best = merit;
    });
  }
  return lead;
}

void learn_values(const Schema& schema, const Call& call, KnownValues& known) {
  known.resize(call.args.size());
  for (size_t i = 0; i < known.size(); ++i) {
    const Value& value = call.args[i].value;
    if (schema.parameters[i].type.base != Type::Base::Tensor && !value.is<None>())
      add_new(known[i], value);
  }
}

int64_t largest_numel(const Call& call) {
  int64_t largest = 0;
  for (const TensorSpec* tensor : call.tensors()) largest = std::max(largest, numel(tensor->shape));
  return largest;
}

}  // namespace shardcheck
