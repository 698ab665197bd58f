#include <algorithm>

#include "base/unique.h"
#include "op/binding.h"
#include "search/edits.h"
#include "search/moves/guess.h"
#include "search/moves/kinds.h"
#include "search/roles.h"

namespace shardcheck {
namespace moves {
namespace {

/// Each tensor multiplies the placements to try.
constexpr size_t kLongestTensorList = 3;

Value& pick_item(Value& value, Draw& draw) {
  if (!value.is<Value::List>() || value.as<Value::List>().empty()) return value;
  auto& items = value.as<Value::List>();
  return items[draw.below(items.size())];
}

/// Whether `value` is a tensor of any values, and not the call's only data.
bool is_dispensable(const Value& value, const Call& call) {
  const auto data = [](const TensorSpec* tensor) { return is_data(*tensor); };
  return value.is<TensorSpec>() && is_free(value.as<TensorSpec>()) &&
         std::ranges::count_if(call.tensors(), data) > 1;
}

/// An optional tensor goes, with its placement and its values.
bool take_default(const Schema& schema, size_t position, Case& example) {
  const Parameter& parameter = schema.parameters[position];
  auto& args = example.call.args;
  if (args[position].value.is<TensorSpec>()) {
    if (!parameter.type.optional || example.call.tensors().size() == 1) return false;
    const auto owners = owners_of(example.call);
    const auto input = std::ranges::find(owners, position) - owners.begin();
    if (!example.inputs.empty()) example.inputs.erase(example.inputs.begin() + input);
    if (!example.shares.empty()) example.shares.erase(example.shares.begin() + input);
  } else if (!parameter.default_value || parameter.type.base == Type::Base::Tensor) {
    return false;
  }
  args.erase(args.begin() + static_cast<std::ptrdiff_t>(position));
  example.call = bind_call(schema, example.call);
  return true;
}

}  // namespace

Moves default_arguments(const Case& example, const Schema& schema) {
  Moves moves;
  for (size_t position = 0; position < example.call.args.size(); ++position) {
    moves.emplace_back([&schema, position](Case& c) { return take_default(schema, position, c); });
  }
  return moves;
}

/// Integers may be dimensions or codes, so only floats are simplified.
Moves plain_scalars(const Case& example, const Schema& schema) {
  // A positive number below this is an epsilon, and 0 in its place would be another case.
  constexpr double kLargestEpsilon = 0.01;
  Moves moves;
  for (size_t position = 0; position < example.call.args.size(); ++position) {
    const Value& value = example.call.args[position].value;
    if (!value.is<double>() || (value.number() > 0 && value.number() < kLargestEpsilon)) continue;
    const std::optional<Value>& usual = schema.parameters[position].default_value;
    if (usual && usual->is_number() && usual->number() == value.number()) continue;
    for (const double plain : {0.0, 1.0, -1.0, 2.0}) {
      if (!is_simpler(plain, value.number())) continue;
      moves.emplace_back([=](Case& changed) {
        changed.call.args[position].value = plain;
        return true;
      });
    }
  }
  return moves;
}

std::optional<size_t> Mover::pick(
    const std::function<bool(const Parameter&, const Value&)>& wanted) {
  std::vector<size_t> positions;
  for (size_t i = 0; i < call.args.size(); ++i) {
    if (wanted(schema.parameters[i], call.args[i].value)) positions.push_back(i);
  }
  if (positions.empty()) return std::nullopt;
  return draw.pick(positions);
}

/// A small step from a value that works often works too.
void Mover::nudge(Value& item, const Parameter& parameter) {
  const Role role = parameter.role;
  const TensorSpec* lead = lead_tensor(schema, call);
  if (item.is<None>()) return void(item = guess_item(schema, parameter, call, draw));
  if (role == Role::Flag) {
    item = !item.as<bool>();
  } else if (may_hold_sizes(role) && draw.flag()) {
    item =
        std::clamp<int64_t>(item.as<int64_t>(), INT64_MIN + 1, INT64_MAX - 1) + draw.pick({-1, 1});
  } else if (role == Role::Dim && lead != nullptr && draw.one_in(3)) {
    const int64_t dim = item.as<int64_t>();
    item = dim < 0 ? dim + lead->shape.size() : dim - lead->shape.size();
  } else if (parameter.type.optional_items && draw.flag()) {
    item = None();
  } else {
    item = guess_item(schema, parameter, call, draw);
  }
}

void Mover::change_value(size_t position) {
  const Parameter& parameter = schema.parameters[position];
  const auto known =
      variation.known.empty() ? std::span<Value>() : std::span(variation.known[position]);
  Value& value = call.args[position].value;
  const Value before = value;
  Value& item = pick_item(value, draw);
  if (parameter.type.optional && !value.is<None>() && draw.one_in(4)) {
    value = None();
  } else if (!known.empty() && (parameter.role == Role::Text || draw.one_in(5))) {
    value = draw.pick(known);
  } else if (value.is<None>() || item.is<Value::List>() || (&item != &value && draw.flag())) {
    value = guess_value(schema, parameter, call, draw);
  } else if (parameter.role != Role::Text) {
    nudge(item, parameter);
  }
  // Few kernels cast to complex, and those that cannot may throw.
  if (value == Value(DType::Complex64) && std::ranges::none_of(variation.dtypes, is_complex)) {
    value = before;
  }
}

void Mover::change_argument() {
  const auto position = pick([](const Parameter& parameter, const Value&) {
    const Role role = parameter.role;
    if (is_operand(role)) return parameter.type.optional || parameter.type.optional_items;
    return role != Role::Output && role != Role::Setting;
  });
  if (position) change_value(*position);
}

void Mover::change_scalar() {
  const auto position = pick([](const Parameter& parameter, const Value& value) {
    return parameter.role == Role::DType ||
           (parameter.type.base == Type::Base::Scalar && !value.is<None>());
  });
  if (position) change_value(*position);
}

void Mover::integer_to_float() {
  const auto position = pick([](const Parameter& parameter, const Value& value) {
    return value.is<int64_t>() && parameter.type.base != Type::Base::Int &&
           parameter.role != Role::Setting;
  });
  if (position) call.args[*position].value = call.args[*position].value.number();
}

void Mover::swap_number_and_tensor() {
  const auto position = pick([](const Parameter& parameter, const Value&) {
    return is_operand(parameter.role) && !parameter.type.list && !parameter.type.mutated;
  });
  if (!position) return;
  Value& value = call.args[*position].value;
  if (value.is_number() && draw.flag()) {
    value = guess_item(schema, schema.parameters[*position], call, draw);
  } else if (value.is_number() || is_dispensable(value, call)) {
    value = guess_item(schema, {.type = {.base = Type::Base::Scalar}, .role = Role::Number}, call,
                       draw);
  }
}

void Mover::change_list_lengths() {
  const auto position = pick([](const Parameter& parameter, const Value& value) {
    return parameter.type.length == 0 && value.is<Value::List>();
  });
  if (!position) return;
  const size_t length = call.args[*position].value.as<Value::List>().size();
  if (length == 0) return;
  const int64_t item = draw.below(length);
  const bool grow = length < kLongestTensorList && draw.flag();
  for (Argument& arg : call.args) {
    if (!arg.value.is<Value::List>() || arg.value.as<Value::List>().size() != length) continue;
    auto& items = arg.value.as<Value::List>();
    if (grow) {
      items.push_back(items[item]);
    } else {
      items.erase(items.begin() + item);
    }
  }
}

void Mover::change_positions() {
  const bool mask = draw.one_in(3);
  for (TensorSpec* tensor : call.tensors()) {
    if (!holds_positions(*tensor)) continue;
    tensor->range = tensor->range == kPositions ? kSignedPositions : kPositions;
    if (!mask) continue;
    Shape leading = lead_tensor(schema, call)->shape;
    while (leading.size() > 1 && draw.flag()) leading.pop_back();
    *tensor = {.shape = leading, .dtype = DType::Bool};
    return;
  }
}

}  // namespace moves

std::vector<Call> in_other_modes(const Call& call, std::span<const Call* const> others) {
  // An argument that takes no more values than this is a flag or an enumeration.
  constexpr size_t kMostModes = 4;
  const auto is_absent = [](const Argument& arg) { return arg.value.is<None>(); };
  std::vector<Call> calls;
  for (size_t arg = 0; arg < call.args.size(); ++arg) {
    Value::List modes;
    for (const Call* other : others) {
      const Value& value = other->args[arg].value;
      const bool is_discrete = value.is<bool>() || value.is<int64_t>() || value.is<std::string>();
      if (is_discrete && std::ranges::equal(other->args, call.args, {}, is_absent, is_absent))
        add_new(modes, value);
      if (modes.size() > kMostModes) break;
    }
    if (modes.size() > kMostModes) continue;
    for (const Value& mode : modes) {
      if (mode != call.args[arg].value) calls.emplace_back(call).args[arg].value = mode;
    }
  }
  return calls;
}

}  // namespace shardcheck
