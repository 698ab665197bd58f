#include "search/roles.h"

#include <algorithm>
#include <tuple>

#include "base/unique.h"

namespace shardcheck {

std::vector<size_t> owners_of(const Call& call) {
  std::vector<size_t> owners;
  for (size_t arg = 0; arg < call.args.size(); ++arg) {
    for_each_of<TensorSpec>(call.args[arg].value, [&](const auto&) { owners.push_back(arg); });
  }
  return owners;
}

const TensorSpec* lead_tensor(const Schema& schema, const Call& call) {
  const TensorSpec* lead = nullptr;
  std::tuple<bool, int> best;
  for (const Argument& arg : call.args) {
    for_each_of<TensorSpec>(arg.value, [&](const TensorSpec& tensor) {
      const bool is_mask = schema.find(arg.name)->role == Role::Mask;
      const std::tuple merit(is_data(tensor) && !is_mask, tensor.shape.size());
      if (lead != nullptr && merit <= best) return;
      lead = &tensor;
      best = merit;
    });
  }
  return lead;
}

bool has_unsorted_boundaries(const Schema& schema, const Call& call) {
  if (const Value* sorter = call.find("sorter"); sorter != nullptr && sorter->is<TensorSpec>())
    return false;
  return std::ranges::any_of(call.args, [&](const Argument& arg) {
    if (schema.find(arg.name)->role != Role::Boundaries || !arg.value.is<TensorSpec>())
      return false;
    const std::optional<Tensor>& values = arg.value.as<TensorSpec>().values;
    for (int64_t i = 1; values && i < values->numel(); ++i) {
      if (i % values->shape().back() != 0 && !(values->at(i - 1) <= values->at(i))) return true;
    }
    return false;
  });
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
