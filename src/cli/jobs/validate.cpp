#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "cli/jobs/run.h"
#include "engine/check.h"
#include "engine/limits.h"
#include "op/binding.h"
#include "rules/check.h"

namespace shardcheck {
namespace {

struct Arity {
  size_t required = 0;
  size_t most = 0;
};

/// A nested list or a Python function's argument.
bool may_hide_tensors(const Type& type) {
  return type.base == Type::Base::Other && type.name != "Device" && type.name != "Layout" &&
         type.name != "MemoryFormat" && type.name != "Generator";
}

Arity tensors_among(const std::vector<Parameter>& parameters) {
  Arity arity;
  bool unbounded = false;
  for (const Parameter& parameter : parameters) {
    const Type& type = parameter.type;
    unbounded |= may_hide_tensors(type);
    if (type.base != Type::Base::Tensor) continue;
    unbounded |= type.list;
    ++arity.most;
    if (!type.optional && !type.list) ++arity.required;
  }
  if (unbounded) arity.most = SIZE_MAX;
  return arity;
}

/// An operator that returns no tensor has those that it mutates.
size_t most_outputs(const Schema& schema) {
  const size_t returned = tensors_among(schema.returns).most;
  return returned > 0 ? returned : SIZE_MAX;
}

/// Too few items may be right: a number may stand for a tensor, and an output may be absent.
void require_room(const Schema& schema, const Rule& rule) {
  const auto require = [&](size_t items, size_t most, std::string_view noun) {
    if (items <= most) return;
    throw InputError(fmt::format("the rule '{}' has {}, and {} has {}", to_string(rule),
                                 count_of(items, noun), schema.name, most));
  };
  require(rule.inputs.size(), tensors_among(schema.parameters).most, "input");
  require(rule.outputs.size(), most_outputs(schema), "output");
}

/// Gives 4.0 for a size, or "torch.long", its one spelling, since seeds and baselines go by it,
/// and the arguments their one order.
void respell(Call& given, const Call& bound) {
  for (Argument& arg : given.args) {
    const Value& typed = *bound.find(arg.name);
    if (typed.is<Value::List>() == arg.value.is<Value::List>()) arg.value = typed;
  }
  std::ranges::sort(given.args, {}, [&](const Argument& arg) { return bound.find(arg.name); });
}

/// Two ranks along each axis that the rules are written for.
Mesh default_mesh(const Job& job) {
  return Mesh(std::vector<int64_t>(job.claims.empty() ? 1 : axes_of(job.claims[0].rule), 2));
}

}  // namespace

bool suits(const Schema& schema, const Rule& rule) {
  const Arity inputs = tensors_among(schema.parameters);
  return rule.inputs.size() >= inputs.required && rule.inputs.size() <= inputs.most &&
         rule.outputs.size() <= most_outputs(schema) &&
         rule.outputs.size() >= tensors_among(schema.returns).required;
}

Job validated(Job job, const Registry& registry) {
  const auto op = registry.resolve(job.op, job.call.value_or(Call()));
  job.op = op->name();
  if (job.call) {
    const Call call = bind_call(op->schema(), *job.call);
    respell(*job.call, call);
    if (!job.mesh) job.mesh = default_mesh(job);
    if (job.kind != "lookup") simulated_elements(call, *job.mesh);
    for (Claim& claim : job.claims) claim.rule = fit_inputs(*op, call, *job.mesh, claim.rule);
  } else if (job.mesh) {
    job.settings.meshes = {*job.mesh};
  }
  for (const Claim& claim : job.claims) require_room(op->schema(), claim.rule);
  for (const std::string& text : job.general_rules) rules::validate(op->schema(), text);
  return job;
}

}  // namespace shardcheck
