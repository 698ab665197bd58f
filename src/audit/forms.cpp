#include "audit/forms.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.h"

namespace shardcheck::audit {
namespace {

std::string kind_of(const Placement& placement) {
  if (placement.is_shard()) return "S";
  // A norm's order is as little a part of the form as a shard's dimension.
  const std::string text = to_string(placement);
  return placement.reduction == Reduction::Norm ? text.substr(0, text.find('(')) : text;
}

std::string form_on_axis(const Call& call, const Rule& rule, int axis, Dims dims) {
  const auto name_on_axis = [&](const Layout& layout) {
    return dims == Dims::Kept ? to_string(layout[axis]) : kind_of(layout[axis]);
  };
  std::vector<std::string> inputs;
  size_t input = 0;
  for (const Argument& arg : call.args) {
    std::set<std::string> kinds;
    for_each_leaf(arg.value, [&](const Value& leaf) {
      if (leaf.is<TensorSpec>()) kinds.insert(name_on_axis(rule.inputs[input++]));
    });
    if (!kinds.empty()) inputs.push_back(join(kinds, "|"));
  }
  std::set<std::string> outputs;
  for (const auto& layout : rule.outputs) {
    if (layout) outputs.insert(name_on_axis(*layout));
  }
  return join(inputs, ", ") + (outputs.empty() ? "" : " -> " + join(outputs, "|"));
}

}  // namespace

std::string form_of(const Program& program) {
  if (program.steps.empty()) return program.shows;
  return join(program.steps, ", ", [](const Program::Step& step) { return step.name; });
}

Forms forms_of(const Program& program) {
  if (program.steps.empty()) return {program.shows};
  std::set<std::string> forms;
  for (const Program::Step& step : program.steps) forms.insert({step.name, step.family()});
  return {forms.begin(), forms.end()};
}

std::string redistribution(const Inputs& from, const Inputs& to) {
  std::set<std::string> moves;
  for (size_t i = 0; i < from.size(); ++i) {
    for (int axis = 0; axis < from[i].size(); ++axis) {
      if (from[i][axis] == to[i][axis]) continue;
      moves.insert(fmt::format("{} to {}", kind_of(from[i][axis]), kind_of(to[i][axis])));
    }
  }
  return join(moves, ", ");
}

Forms forms_of(const Call& call, const Rule& rule, Dims dims) {
  std::set<std::string> forms;
  for (int axis = 0; axis < axes_of(rule); ++axis) {
    const auto replicates = [&](const Layout& layout) { return layout[axis].is_replicate(); };
    if (!std::ranges::all_of(rule.inputs, replicates))
      forms.insert(form_on_axis(call, rule, axis, dims));
  }
  if (forms.empty()) return {form_on_axis(call, rule, 0, dims)};
  return {forms.begin(), forms.end()};
}

std::string form_of(const Call& call, const Rule& rule, Dims dims) {
  return join(forms_of(call, rule, dims), " and ");
}

}  // namespace shardcheck::audit
