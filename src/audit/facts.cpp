#include "audit/facts.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/text.h"
#include "mesh/shards.h"

namespace shardcheck::audit {
namespace {

/// Integers up to this size are often enumerations or dimensions.
constexpr int64_t kSmallInteger = 3;
/// Pairs of arguments grow quadratically, so only the first few are compared.
constexpr size_t kComparedArguments = 4;

template <class... Args>
void state(Facts& facts, fmt::format_string<Args...> format, Args&&... args) {
  std::string fact = fmt::format(format, std::forward<Args>(args)...);
  if (!has_fact(facts, fact)) facts.push_back(std::move(fact));
}

std::string_view family_of(DType dtype) {
  if (is_complex(dtype)) return "complex";
  if (is_float(dtype)) return "floating-point";
  return dtype == DType::Bool ? "bool" : "integral";
}

void describe_dtype(const std::string& name, DType dtype, Facts& facts) {
  state(facts, "{} is {}", name, family_of(dtype));
  state(facts, "{} is {}", name, to_string(dtype));
}

void describe_number(const std::string& name, const Value& value, Facts& facts) {
  const double number = value.number();
  if (!std::isfinite(number) || (value.is<int64_t>() && std::abs(number) <= kSmallInteger)) {
    state(facts, "{} is {}", name, to_string(value));
  }
  if (number < 0) state(facts, "{} is negative", name);
  if (number > 0) state(facts, "{} is positive", name);
  state(facts, "{} is {}0", name, number == 0 ? "" : "not ");
}

void describe(const std::string& name, const Value& value, Facts& facts) {
  if (value.is<TensorSpec>()) {
    const auto& tensor = value.as<TensorSpec>();
    describe_dtype(name, tensor.dtype, facts);
    for (int least = 2; least <= tensor.shape.size(); ++least) {
      state(facts, "{} has {} or more dimensions", name, least);
    }
    state(facts, "{} is {}-d", name, tensor.shape.size());
  } else if (value.is<DType>()) {
    describe_dtype(name, value.as<DType>(), facts);
  } else if (value.is<int64_t>() || value.is<double>()) {
    describe_number(name, value, facts);
  } else if (value.is<Value::List>()) {
    const auto& items = value.as<Value::List>();
    state(facts, "{} has {}", name, count_of(items.size(), "item"));
    for (const Value& item : items) describe("an item of " + name, item, facts);
  } else {
    state(facts, "{} is {}", name, to_string(value));
  }
}

void compare(const Argument& a, const Argument& b, Facts& facts) {
  if (a.value.is_number() && b.value.is_number()) {
    const double gap = b.value.number() - a.value.number();
    const std::string_view order = gap > 0 ? ">" : "<";
    state(facts, "{} {} {}", b.name, gap > 0 || gap < 0 ? order : "==", a.name);
  } else if (a.value.is<TensorSpec>() && b.value.is<TensorSpec>()) {
    const auto& first = a.value.as<TensorSpec>();
    const auto& second = b.value.as<TensorSpec>();
    if (first.dtype != second.dtype) state(facts, "{} and {} differ in dtype", a.name, b.name);
    if (first.shape != second.shape) state(facts, "{} and {} differ in shape", a.name, b.name);
    if (first.shape.size() != second.shape.size()) {
      state(facts, "{} and {} differ in ndim", a.name, b.name);
    }
  }
}

void compare_all(std::vector<const Argument*> args, Facts& facts) {
  args.resize(std::min(args.size(), kComparedArguments));
  for (size_t i = 0; i < args.size(); ++i) {
    for (size_t j = i + 1; j < args.size(); ++j) compare(*args[i], *args[j], facts);
  }
}

void describe_shards(const Shape& shape, const Layout& layout, const Mesh& mesh, Facts& facts) {
  const Shape first = local_shape(shape, layout, mesh, 0);
  const Shape last = local_shape(shape, layout, mesh, mesh.ranks() - 1);
  if (first != last) state(facts, "the shards are uneven");
  if (numel(last) == 0) state(facts, "a shard is empty");
  if (layout.size() > 1 && layout[0].is_shard() && layout[0] == layout[1]) {
    state(facts, "two mesh dimensions shard one dimension");
  }
}

std::string kind_of(const Placement& placement) {
  if (placement.is_shard()) return "S";
  return placement.reduction == Reduction::Norm ? "_NormP" : to_string(placement);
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

bool has_fact(const Facts& facts, const std::string& fact) {
  return std::ranges::find(facts, fact) != facts.end();
}

bool has_facts(const Facts& facts, const Facts& wanted) {
  return std::ranges::all_of(wanted,
                             [&](const std::string& fact) { return has_fact(facts, fact); });
}

Facts common_facts(Facts some, const Facts& others) {
  std::erase_if(some, [&](const std::string& fact) { return !has_fact(others, fact); });
  return some;
}

std::string mesh_fact(const Mesh& mesh) { return "the mesh is " + to_string(mesh); }

Facts facts_of(const Schema& schema, const Call& call) {
  Facts facts;
  std::vector<const Argument*> tensors;
  std::vector<const Argument*> scalars;
  for (size_t i = 0; i < call.args.size(); ++i) {
    const Argument& arg = call.args[i];
    const Type& type = schema.parameters[i].type;
    if (type.optional && !arg.value.is<None>()) state(facts, "{} is given", arg.name);
    describe(arg.name, arg.value, facts);
    if (arg.value.is<TensorSpec>()) tensors.push_back(&arg);
    if (arg.value.is_number() && type.base != Type::Base::Int && type.base != Type::Base::Bool) {
      scalars.push_back(&arg);
    }
  }
  compare_all(tensors, facts);
  compare_all(scalars, facts);
  return facts;
}

Facts placement_facts(const Call& call, const Mesh& mesh, const Inputs& inputs) {
  Facts facts;
  const auto tensors = call.tensors();
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (has_shard(inputs[i])) describe_shards(tensors[i]->shape, inputs[i], mesh, facts);
  }
  for (int axis = 0; axis < mesh.axes(); ++axis) {
    std::set<int64_t> sizes;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Placement& placement = inputs[i][axis];
      if (!placement.is_shard()) continue;
      if (sizes.empty()) state(facts, "dimension {} is sharded", placement.dim);
      sizes.insert(tensors[i]->shape[placement.dim]);
      if (placement.split_factor > 1) state(facts, "a shard is strided");
    }
    if (sizes.size() > 1) state(facts, "the sharded dimensions differ in size");
  }
  facts.push_back(mesh_fact(mesh));
  return facts;
}

Facts facts_of(const Schema& schema, const Placed& placed) {
  Facts facts = facts_of(schema, placed.call);
  for (std::string& fact : placement_facts(placed.call, placed.mesh, placed.inputs)) {
    facts.push_back(std::move(fact));
  }
  return facts;
}

bool has_empty_shard(const Placed& placed) {
  const auto is_filled = [&](const TensorSpec* tensor, const Layout& layout) {
    return numel(local_shape(tensor->shape, layout, placed.mesh, placed.mesh.ranks() - 1)) > 0;
  };
  return !std::ranges::equal(placed.call.tensors(), placed.inputs, is_filled);
}

std::string dtype_families(const Call& call) {
  std::vector<std::string_view> families;
  const auto add = [&](DType dtype) {
    families.push_back(item_size(dtype) == 1 ? to_string(dtype) : family_of(dtype));
  };
  for (const Argument& arg : call.args) {
    if (arg.value.is<DType>()) add(arg.value.as<DType>());
    if (arg.value.is<TensorSpec>()) add(arg.value.as<TensorSpec>().dtype);
  }
  return join(families, ", ");
}

std::string moves_between(const Inputs& from, const Inputs& to) {
  std::set<std::string> moves;
  for (size_t i = 0; i < from.size(); ++i) {
    for (int axis = 0; axis < from[i].size(); ++axis) {
      if (from[i][axis] == to[i][axis]) continue;
      moves.insert(fmt::format("{} to {}", kind_of(from[i][axis]), kind_of(to[i][axis])));
    }
  }
  return join(moves, ", ");
}

std::vector<std::string> forms_of(const Call& call, const Rule& rule, Dims dims) {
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
