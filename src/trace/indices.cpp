#include "trace/indices.h"

#include <algorithm>
#include <array>

#include "base/unique.h"
#include "trace/steps.h"

namespace shardcheck {
namespace {

/// Steps that move or mask integers, and compute none.
constexpr auto kCarriers = std::to_array<std::string_view>({"_to_copy",
                                                            "_unsafe_view",
                                                            "alias",
                                                            "cat",
                                                            "clamp",
                                                            "clamp_min",
                                                            "clone",
                                                            "constant_pad_nd",
                                                            "copy",
                                                            "detach",
                                                            "expand",
                                                            "flip",
                                                            "index",
                                                            "index_select",
                                                            "masked_fill",
                                                            "masked_select",
                                                            "permute",
                                                            "repeat",
                                                            "roll",
                                                            "select",
                                                            "slice",
                                                            "split",
                                                            "split_with_sizes",
                                                            "squeeze",
                                                            "stack",
                                                            "t",
                                                            "transpose",
                                                            "unbind",
                                                            "unsqueeze",
                                                            "view",
                                                            "where"});

/// The argument that holds a step's tensor number `operand`, and its place if that is a list.
std::pair<std::string_view, int> argument_of(const Trace::Step& step, size_t operand) {
  const TensorSpec* wanted = step.call.tensors()[operand];
  for (const Argument& arg : step.call.args) {
    int place = 0;
    int found = -1;
    for_each_leaf(arg.value, [&](const Value& leaf) {
      if (leaf.is<TensorSpec>() && &leaf.as<TensorSpec>() == wanted) found = place;
      ++place;
    });
    if (found >= 0) return {arg.name, found};
  }
  return {};
}

std::optional<int64_t> integer_named(const Trace::Step& step, std::string_view name) {
  const Value* value = step.call.find(name);
  return value != nullptr && value->is<int64_t>() ? std::optional(value->as<int64_t>())
                                                  : std::nullopt;
}

/// Returns whether the operand is an index, and so is not what the step's result holds.
bool note_use(const Trace::Step& step, size_t operand, IndexUse& use) {
  const std::string_view op = short_name(step);
  const auto [argument, place] = argument_of(step, operand);
  const Shape& table = step.call.tensors()[0]->shape;
  const auto indexes = [&](int64_t dim) {
    if (table.empty()) return;
    use.bound = std::min(use.bound.value_or(INT64_MAX), table[dim < 0 ? dim + table.size() : dim]);
  };
  std::optional<int64_t> special;
  const bool is_index = argument == "index" || argument == "indices";
  if (op == "eq" || op == "ne") {
    special = integer_named(step, "other");
  } else if (is_index && (op == "embedding" || op == "_embedding_bag")) {
    indexes(0);
    use.is_free = true;
    if (integer_named(step, "padding_idx") >= 0) special = integer_named(step, "padding_idx");
  } else if (argument == "target" && op.starts_with("nll_loss") && op.ends_with("forward")) {
    indexes(table.size() > 1 ? 1 : 0);
    use.is_free = true;
    special = integer_named(step, "ignore_index");
  } else if (is_index && !op.ends_with("backward")) {
    indexes(integer_named(step, "dim").value_or(place));
  }
  if (special) add_new(use.special, *special);
  return is_index;
}

}  // namespace

IndexUse index_use_of(const Trace& trace, int input, int inputs) {
  IndexUse use;
  // By a tensor's number, whether it holds the input's values.
  std::vector<bool> holds(inputs);
  holds.at(input) = true;
  for (const Trace::Step& step : trace.steps) {
    bool carries = false;
    for (size_t operand = 0; operand < step.operands.size(); ++operand) {
      const int number = step.operands[operand];
      if (number != Trace::kClosedOver && holds.at(number))
        carries |= !note_use(step, operand, use);
    }
    carries = carries && std::ranges::count(kCarriers, short_name(step)) > 0;
    for (const TensorSpec& result : step.results)
      holds.push_back(carries && is_integer(result.dtype));
  }
  return use;
}

}  // namespace shardcheck
