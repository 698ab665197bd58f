#include <algorithm>
#include <cmath>

#include "search/edits.h"
#include "search/moves/kinds.h"
#include "search/roles.h"

namespace shardcheck::moves {
namespace {

constexpr double kLargestExtremeSize = 200;
/// A float holds every whole number below this.
constexpr double kLargestWhole = 1e15;

double near(const std::vector<double>& numbers, Draw& draw) {
  return draw.pick(numbers) + draw.pick({0.0, 0.0, 0.0, -1.0, 1.0, -0.25, 0.25});
}

/// Indices that keep to one end of their dimension, or to one place in it.
void narrow_range(Range& range, Draw& draw) {
  auto& [low, high] = range;
  const double cut = std::clamp(draw.pick({low, high, low + 1, high - 1, 0.0, 1.0}), low, high);
  (draw.flag() ? low : high) = cut;
}

/// Indices of which some are one of the call's integers, as `ignore_index` is among targets.
void plant_argument(const Schema& schema, Call& call, TensorSpec& tensor, Draw& draw) {
  std::vector<double> integers;
  for (size_t i = 0; i < call.args.size(); ++i) {
    if (schema.parameters[i].role == Role::Integer && call.args[i].value.is<int64_t>())
      integers.push_back(call.args[i].value.number());
  }
  if (integers.empty()) return;
  const double planted = draw.pick(integers);
  const auto [low, high] = tensor.range.value();
  Tensor values(tensor.dtype, tensor.shape);
  for (int64_t i = 0; i < values.numel(); ++i)
    values.set(i, draw.one_in(3) ? planted : std::round(low + draw.unit() * (high - low)));
  tensor = TensorSpec::fixed(values);
}

/// A shift keeps boundaries sorted.
void shift_values(TensorSpec& tensor, Draw& draw) {
  const double shift = draw.pick({-20, -4, -1, 1, 4, 20});
  Tensor values = tensor.values.value().clone();
  for (int64_t i = 0; i < values.numel(); ++i) values.set(i, values.at(i) + shift);
  values.narrow();
  tensor.values = std::move(values);
}

}  // namespace

/// Onto a landmark or another scalar, or further from 0 or nearer to it than generators go.
void Mover::extreme_scalar() {
  std::vector<double> landmarks = variation.landmarks;
  const auto position = pick([&](const Parameter& parameter, const Value& value) {
    const Role role = parameter.role;
    const bool counts = role == Role::Integer && !variation.landmarks.empty();
    const bool is_scalar =
        value.is_number() && (role == Role::Number || is_operand(role) || counts);
    if (is_scalar) landmarks.push_back(value.number());
    return is_scalar;
  });
  if (!position) return;
  const Type::Base base = schema.parameters[*position].type.base;
  const double magnitude = draw.pick(
      {0.0, 1.0, 2.0, 3.0, 4.0, 6.0, 10.0, 30.0, 100.0, 200.0, 1000.0, 0.01, 0.1, 0.5, 1.5});
  const auto with_sign = [&] { return draw.one_in(3) ? 0 - magnitude : magnitude; };
  const double number =
      base == Type::Base::Int || draw.one_in(3) ? near(landmarks, draw) : with_sign();
  const bool whole = number == std::floor(number) && std::abs(number) < kLargestWhole;
  const bool integral =
      base == Type::Base::Int || (base != Type::Base::Float && whole && !draw.one_in(4));
  call.args[*position].value = integral ? Value(truncate_to_integer(number)) : Value(number);
}

/// Onto a landmark or a multiple of the ranks, or a size that is prime or larger than most.
void Mover::extreme_size() {
  const auto dimensions = dimensions_by_size(call);
  const int ranks = example.mesh.ranks();
  const bool any_size = variation.checks == Checks::Everything;
  const bool to_landmark = !variation.landmarks.empty() && (!any_size || draw.flag());
  if (dimensions.empty() || !(to_landmark || any_size)) return;
  const double size = to_landmark ? near(variation.landmarks, draw) * draw.pick({1, 1, 2, ranks})
                                  : draw.pick({ranks, 2 * ranks, 3 * ranks, 4 * ranks, 7, 9, 13});
  if (size < 1 || size > kLargestExtremeSize) return;
  Dimension dimension = draw.pick(dimensions);
  dimension.link.arguments = draw.flag();
  resize(schema, example, dimension, std::llround(size));
}

void Mover::size_per_rank() {
  const int64_t from_end = draw.between(1, 4);
  for (TensorSpec* tensor : call.tensors()) {
    if (from_end <= tensor->shape.size()) tensor->shape.end()[-from_end] *= example.mesh.ranks();
  }
}

void Mover::change_range() {
  if (call.tensors().empty()) return;
  TensorSpec& tensor = *draw.pick(call.tensors());
  // An integer outside its range may be read as an index, unchecked.
  const bool is_safe = tensor.range && !tensor.values && is_float(tensor.dtype);
  if (!is_safe && variation.checks != Checks::Everything) return;
  const bool bounded = tensor.range && std::isfinite(tensor.range->high - tensor.range->low);
  if (tensor.values && draw.one_in(4)) {
    tensor.values.reset();
  } else if (tensor.values) {
    shift_values(tensor, draw);
  } else if (bounded && is_integer(tensor.dtype) && !draw.one_in(3)) {
    if (draw.flag()) return plant_argument(schema, call, tensor, draw);
    narrow_range(*tensor.range, draw);
  } else if (tensor.range) {
    const bool all = draw.flag();
    for (TensorSpec* other : call.tensors()) {
      if (other == &tensor || (all && is_float(other->dtype))) other->range.reset();
    }
  } else if (tensor.dtype != DType::Bool && draw.one_in(3)) {
    const auto range = draw.pick<Range>(
        {{0.5, 4}, {0, 1}, {-1, 1}, {-4, -0.5}, {1, 9}, {0, 9}, {-9, 0}, {0, 0}, {1, 300}});
    tensor.range =
        is_float(tensor.dtype) ? range : Range{std::ceil(range.low), std::floor(range.high)};
  }
}

/// Each absent tensor takes the shape of another, as weights and statistics have one.
void Mover::add_optional_tensors() {
  if (call.tensors().empty()) return;
  const TensorSpec model = *draw.pick(call.tensors());
  for (size_t i = 0; i < call.args.size(); ++i) {
    Value& value = call.args[i].value;
    if (is_operand(schema.parameters[i].role) && value.is<None>()) value = model;
  }
}

}  // namespace shardcheck::moves
