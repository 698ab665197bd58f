#include "op/call.h"

#include <algorithm>

#include "base/text.h"

namespace shardcheck {
namespace {

template <class Args>
auto* find_in(Args& args, std::string_view name) {
  const auto found = std::ranges::find(args, name, &Argument::name);
  return found == args.end() ? nullptr : &found->value;
}

template <class Spec, class Args>
std::vector<Spec*> tensors_in(Args& args) {
  std::vector<Spec*> tensors;
  tensors.reserve(args.size());
  for (auto& arg : args) {
    for_each_leaf(arg.value, [&](auto& leaf) {
      if (leaf.template is<TensorSpec>()) tensors.push_back(&leaf.template as<TensorSpec>());
    });
  }
  return tensors;
}

}  // namespace

const Value* Call::find(std::string_view name) const { return find_in(args, name); }
Value* Call::find(std::string_view name) { return find_in(args, name); }

std::vector<const TensorSpec*> Call::tensors() const { return tensors_in<const TensorSpec>(args); }
std::vector<TensorSpec*> Call::tensors() { return tensors_in<TensorSpec>(args); }

std::vector<std::string> Call::tensor_names() const {
  std::vector<std::string> names;
  for (const Argument& arg : args) {
    int position = 0;
    for_each_leaf(arg.value, [&](const Value& leaf) {
      const std::string index = "[" + std::to_string(position++) + "]";
      if (leaf.is<TensorSpec>()) names.push_back(&leaf == &arg.value ? arg.name : arg.name + index);
    });
  }
  return names;
}

std::string to_string(const Call& call) {
  return join(call.args, ", ",
              [](const Argument& arg) { return arg.name + "=" + to_string(arg.value); });
}

}  // namespace shardcheck
