#include "rules/attack/variation.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/error.h"
#include "calls/mutation.h"
#include "calls/probe.h"
#include "calls/roles.h"
#include "rules/language/scope.h"

namespace shardcheck::rules {
namespace {

constexpr int64_t kLargestVariant = 200;
constexpr double kLargestSize = 200;
/// The narrowest integers come twice, since wrapping around breaks so many rules.
constexpr std::array kVariedTypes = {
    DType::Bool,    DType::UInt8,   DType::UInt8,  DType::Int8,    DType::Int8,
    DType::Int16,   DType::Int32,   DType::Int64,  DType::Float16, DType::BFloat16,
    DType::Float32, DType::Float32, DType::Float64};
constexpr std::array<int64_t, 10> kVariedRanks = {2, 2, 2, 3, 3, 4, 4, 5, 6, 8};

std::vector<int64_t> sizes_in(const Call& call) {
  std::set<int64_t> sizes;
  for (const TensorSpec* tensor : call.tensors())
    sizes.insert(tensor->shape.begin(), tensor->shape.end());
  return {sizes.begin(), sizes.end()};
}

/// Variations of variations could grow an empty tensor's other sizes without end.
bool is_vast_and_empty(const Shape& shape) {
  double extent = 1;
  for (const int64_t size : shape) extent *= static_cast<double>(std::max<int64_t>(size, 1));
  return numel(shape) == 0 && extent > kLargestSize * kLargestSize;
}

/// A new dtype may have no value in a tensor's range.
bool has_values_to_draw(const Call& call) {
  return std::ranges::all_of(call.tensors(), [](const TensorSpec* tensor) {
    if (!tensor->range || is_inexact(tensor->dtype)) return true;
    return std::ceil(std::max(tensor->range->low, lowest(tensor->dtype))) <=
           std::min(tensor->range->high, highest(tensor->dtype));
  });
}

double near(const std::vector<double>& numbers, Draw& draw) {
  return draw.pick(numbers) + draw.pick({0.0, 0.0, 0.0, -1.0, 1.0, -0.25, 0.25});
}

/// Onto a landmark or another scalar, or further from 0 or nearer to it than generators go.
bool move_scalar(const Schema& schema, Call& call, const Reach& reach, Draw& draw) {
  std::vector<size_t> positions;
  std::vector<double> landmarks = reach.landmarks;
  for (size_t i = 0; i < call.args.size(); ++i) {
    const Role role = role_of(schema.parameters[i]);
    const Value& value = call.args[i].value;
    const bool counts = role == Role::Integer && !reach.landmarks.empty();
    if (!value.is_number() || !(role == Role::Number || role == Role::Operand || counts)) continue;
    positions.push_back(i);
    landmarks.push_back(value.number());
  }
  if (positions.empty()) return false;
  const size_t position = draw.pick(positions);
  const Type::Base base = schema.parameters[position].type.base;
  const double magnitude = draw.pick(
      {0.0, 1.0, 2.0, 3.0, 4.0, 6.0, 10.0, 30.0, 100.0, 200.0, 1000.0, 0.01, 0.1, 0.5, 1.5});
  const auto with_sign = [&] { return draw.one_in(3) ? 0 - magnitude : magnitude; };
  const double number =
      base == Type::Base::Int || draw.one_in(3) ? near(landmarks, draw) : with_sign();
  const bool whole = number == std::floor(number) && std::abs(number) < 1e15;
  const bool integral =
      base == Type::Base::Int || (base != Type::Base::Float && whole && !draw.one_in(4));
  call.args[position].value = integral ? Value(truncate_to_integer(number)) : Value(number);
  return true;
}

bool move_size(const Schema& schema, Call& call, int ranks, const Reach& reach, Draw& draw) {
  const auto sizes = sizes_in(call);
  const bool to_landmark = !reach.landmarks.empty() && (!reach.wild || draw.flag());
  if (sizes.empty() || !(to_landmark || reach.wild)) return false;
  const double size = to_landmark ? near(reach.landmarks, draw) * draw.pick({1, 1, 2, ranks})
                                  : draw.pick({ranks, 2 * ranks, 3 * ranks, 4 * ranks, 7, 9, 13});
  if (size < 1 || size > kLargestSize) return false;
  replace_size(schema, call, draw.pick(sizes), std::llround(size), draw.flag());
  return true;
}

/// Real models divide evenly, and few small sizes do: this gives each rank a copy of one dimension.
bool scale_dim(Call& call, int ranks, Draw& draw) {
  const int64_t from_back = draw.between(1, 4);
  for (TensorSpec* tensor : call.tensors()) {
    if (from_back <= tensor->shape.size()) tensor->shape.end()[-from_back] *= ranks;
  }
  return true;
}

/// Indices that keep to one end of their dimension, or to one place in it.
void narrow_range(Range& range, Draw& draw) {
  auto& [low, high] = range;
  const double cut = std::clamp(draw.pick({low, high, low + 1, high - 1, 0.0, 1.0}), low, high);
  (draw.flag() ? low : high) = cut;
}

/// Indices of which some are one of the call's integers, as `ignore_index` is among targets.
bool plant_argument(const Schema& schema, Call& call, TensorSpec& tensor, Draw& draw) {
  std::vector<double> integers;
  for (size_t i = 0; i < call.args.size(); ++i) {
    if (role_of(schema.parameters[i]) == Role::Integer && call.args[i].value.is<int64_t>())
      integers.push_back(call.args[i].value.number());
  }
  if (integers.empty()) return false;
  const double planted = draw.pick(integers);
  const auto [low, high] = tensor.range.value();
  Tensor values(tensor.dtype, tensor.shape);
  for (int64_t i = 0; i < values.numel(); ++i)
    values.set(i, draw.one_in(3) ? planted : std::round(low + draw.unit() * (high - low)));
  tensor = TensorSpec::fixed(values);
  return true;
}

/// A shift keeps boundaries sorted.
void shift_values(TensorSpec& tensor, Draw& draw) {
  const double shift = draw.pick({-20, -4, -1, 1, 4, 20});
  Tensor values = tensor.values.value().clone();
  for (int64_t i = 0; i < values.numel(); ++i) values.set(i, values.at(i) + shift);
  values.narrow();
  tensor.values = std::move(values);
}

/// A rule must not rest on the ranges and values that a generator happens to give, or to leave out.
bool change_domain(const Schema& schema, Call& call, const Reach& reach, Draw& draw) {
  if (call.tensors().empty()) return false;
  TensorSpec& tensor = *draw.pick(call.tensors());
  if (!reach.wild && (tensor.values || !tensor.range || !is_float(tensor.dtype))) return false;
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
  } else {
    return false;
  }
  return true;
}

/// Masks may be bytes too, and indices have two widths.
bool change_index_type(Call& call, Draw& draw) {
  static const std::map<DType, DType> others = {{DType::Bool, DType::UInt8},
                                                {DType::Int64, DType::Int32}};
  if (call.tensors().empty()) return false;
  TensorSpec& tensor = *draw.pick(call.tensors());
  const auto other = others.find(tensor.dtype);
  if (other == others.end()) return false;
  const Range values = values_of(tensor);
  if (!tensor.values && std::isfinite(values.high - values.low)) tensor.range = values;
  if (tensor.values) tensor.values = tensor.values->to(other->second);
  tensor.dtype = other->second;
  return true;
}

/// Each absent tensor takes the shape of another, as weights and statistics have one.
bool add_optional_tensors(const Schema& schema, Call& call, Draw& draw) {
  if (call.tensors().empty()) return false;
  const TensorSpec model = *draw.pick(call.tensors());
  const Call before = call;
  for (size_t i = 0; i < call.args.size(); ++i) {
    if (schema.parameters[i].type.base == Type::Base::Tensor && call.args[i].value.is<None>())
      call.args[i].value = model;
  }
  return call != before;
}

bool change_once(Instance& instance, Mutagen& mutagen, const Settings& settings,
                 const Reach& reach) {
  constexpr std::array<Mutation, 3> kTame = {change_scalar, change_all_dtypes, change_one_dtype};
  constexpr std::array<Mutation, 16> kWild = {
      change_argument,     change_argument,     change_argument,     change_argument,
      change_argument,     change_all_dtypes,   change_all_dtypes,   change_one_dtype,
      change_linked_sizes, change_linked_sizes, change_one_size,     change_all_ndims,
      change_one_ndim,     redraw_shape,        change_list_lengths, swap_number_and_tensor};
  Draw& draw = mutagen.draw;
  auto& [call, mesh] = instance;
  switch (draw.below(reach.wild ? 19 : 9)) {
    case 0:
    case 1:
    case 2:
      return move_scalar(mutagen.schema, call, reach, draw);
    case 3:
      return move_size(mutagen.schema, call, mesh.ranks(), reach, draw);
    case 4:
    case 5:
      return change_domain(mutagen.schema, call, reach, draw);
    case 6:
      mesh = settings.meshes.empty() ? Mesh({draw.pick(kVariedRanks)}) : draw.pick(settings.meshes);
      return true;
    case 9:
      return scale_dim(call, mesh.ranks(), draw);
    case 10:
      return add_optional_tensors(mutagen.schema, call, draw);
    case 11:
      return change_index_type(call, draw);
    default:
      const Call before = call;
      (reach.wild ? draw.pick(kWild) : draw.pick(kTame))(call, mutagen);
      return call != before;
  }
}

}  // namespace

bool repair(Call& call, const Call& original, int64_t most_elements) {
  for (size_t i = 0; i < call.args.size(); ++i) {
    // Few kernels cast to complex, and those that cannot may throw.
    if (call.args[i].value == Value(DType::Complex64)) call.args[i] = original.args[i];
  }
  const auto before = sizes_in(original);
  auto added = sizes_in(call);
  const auto stays = [now = added](double size) { return std::ranges::count(now, size) != 0; };
  std::erase_if(added,
                [&](int64_t size) { return size == 0 || std::ranges::count(before, size) != 0; });
  for (TensorSpec* tensor : call.tensors()) {
    if (holds_positions(*tensor) || is_vast_and_empty(tensor->shape)) return false;
    if (!tensor->range || !is_integer(tensor->dtype) || added.empty()) continue;
    auto& [low, high] = *tensor->range;
    if ((low != 0 && low != -high - 1) || stays(high + 1)) continue;
    high = static_cast<double>(added[0] - 1);
    low = low == 0 ? 0 : -high - 1;
  }
  return largest_numel(call) <= std::max(largest_numel(original), most_elements) &&
         refit_values(call);
}

Instance vary(const Schema& schema, const Instance& instance, const Settings& settings,
              const Reach& reach, Draw& draw) {
  Mutagen mutagen{schema, draw, std::vector<Value::List>(schema.parameters.size()), kVariedTypes};
  if (!settings.dtypes.empty()) mutagen.dtypes = settings.dtypes;
  // A string keeps its value: the calls to start from have all those that the kernel knows.
  for (size_t i = 0; i < instance.call.args.size(); ++i) {
    if (role_of(schema.parameters[i]) == Role::Text)
      mutagen.known[i] = {instance.call.args[i].value};
  }
  Instance varied = instance;
  for (int changes = draw.pick({1, 1, 2, 2, 3}); changes > 0;) {
    changes -= change_once(varied, mutagen, settings, reach) ? 1 : 0;
  }
  return repair(varied.call, instance.call, kLargestVariant) && has_values_to_draw(varied.call)
             ? varied
             : instance;
}

Instance prone_to_wrap(Instance instance, Draw& draw) {
  for (TensorSpec* tensor : instance.call.tensors()) {
    if (tensor->range || tensor->values || !is_integer(tensor->dtype)) continue;
    // Beside a tensor with dimensions, one without is cast to its type, however narrow that is.
    if (draw.one_in(4)) *tensor = shardcheck::tensor({}, DType::Int64);
  }
  return instance;
}

std::vector<Instance> small_instances(const Schema& schema, std::span<const Instance> instances) {
  constexpr size_t kForms = 4;
  constexpr size_t kMostSizes = 3;
  constexpr int kLargest = 4;
  std::vector<Mesh> meshes;
  for (const Instance& instance : instances) {
    if (std::ranges::count(meshes, instance.mesh) == 0) meshes.push_back(instance.mesh);
  }
  std::vector<Instance> small;
  for (const Instance& instance : instances.first(std::min(kForms, instances.size()))) {
    auto sizes = sizes_in(instance.call);
    std::erase_if(sizes, [](int64_t size) { return size <= 1; });
    sizes.resize(std::min(sizes.size(), kMostSizes));
    for (int number = 0; number < std::pow(kLargest, sizes.size()); ++number) {
      // Each size is first moved out of the way, so that none is replaced twice.
      Call call = instance.call;
      for (const int64_t size : sizes) replace_size(schema, call, size, kMaxElements + size, true);
      for (int digits = number; const int64_t size : sizes) {
        replace_size(schema, call, kMaxElements + size, 1 + digits % kLargest, true);
        digits /= kLargest;
      }
      if (!repair(call, instance.call, kLargestVariant)) continue;
      for (const Mesh& mesh : meshes) small.push_back({call, mesh});
    }
  }
  std::ranges::stable_sort(small, {},
                           [](const Instance& each) { return largest_numel(each.call); });
  return small;
}

std::optional<Tensors> results_of(const Operator& op, const Call& call) try {
  if (auto results = probe(op, call)) return std::move(*results);
  // The probe's integers include 0, which a divisor may not be.
  Call narrowed = call;
  for (TensorSpec* tensor : narrowed.tensors()) {
    if (is_free(*tensor) && !is_inexact(tensor->dtype)) tensor->range = Range{1, 1};
  }
  if (narrowed == call) return std::nullopt;
  auto results = probe(op, narrowed);
  return results ? std::optional(std::move(*results)) : std::nullopt;
} catch (const InputError&) {
  return std::nullopt;
}

}  // namespace shardcheck::rules
