#include "calls/segments.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "base/error.h"
#include "language/scope.h"

namespace shardcheck {
namespace {

/// A vector of integers, none of them negative.
std::span<const int64_t> counts_of(const TensorSpec& tensor) {
  const bool has_counts =
      tensor.values && tensor.shape.size() == 1 && rules::values_of(tensor).low >= 0;
  return has_counts ? tensor.values->data<int64_t>() : std::span<const int64_t>();
}

std::optional<Segments> segments_at(const Schema& schema, const Call& call, size_t position) {
  const Parameter& parameter = schema.parameters[position];
  const auto& tensor = call.args[position].value.as<TensorSpec>();
  std::set<int64_t> sizes;
  bool is_beside_floats = false;
  for (const TensorSpec* other : call.tensors()) {
    if (other != &tensor) sizes.insert(other->shape.begin(), other->shape.end());
    is_beside_floats |= is_float(other->dtype);
  }
  const auto counts = counts_of(tensor);
  const int64_t largest =
      tensor.values || tensor.range ? std::llround(rules::values_of(tensor).high) : 0;
  // Without a telling name, they must stand beside floats and fit one of the sizes exactly.
  const bool ascends_to_a_size =
      !counts.empty() && std::ranges::is_sorted(counts) && sizes.contains(largest);
  if (parameter.role == Role::Offsets || (is_beside_floats && ascends_to_a_size)) {
    // A grouped product's `offs` are the groups' ends, although the first group may be empty.
    const bool starts_at_zero = parameter.name != "offs" && (counts.empty() || counts[0] == 0);
    return Segments{position, false, starts_at_zero, {sizes.lower_bound(largest), sizes.end()}};
  }
  const int64_t total = std::accumulate(counts.begin(), counts.end(), int64_t{0});
  if (counts.empty() || !sizes.contains(total) ||
      !(is_beside_floats || parameter.role == Role::Lengths))
    return std::nullopt;
  return Segments{position, true, false, {total}};
}

/// ATen's names for operands that are plain data, whatever their values happen to be.
bool is_plain_data(const Parameter& parameter) {
  static const std::set<std::string> names = {"self",   "input",  "other",  "src",
                                              "source", "values", "tensors"};
  return names.contains(parameter.name);
}

}  // namespace

void Segments::fill(Call& call, int64_t total) const {
  auto& tensor = call.args[position].value.as<TensorSpec>();
  Tensor values(tensor.dtype, tensor.shape);
  const int64_t skipped = starts_at_zero ? 0 : 1;
  const int64_t parts = std::max<int64_t>(values.numel() - 1 + skipped, 1);
  const auto end_of = [&](int64_t part) {
    return total * part * (part + 1) / (parts * (parts + 1));
  };
  for (int64_t i = 0; i < values.numel(); ++i) {
    values.data<int64_t>()[i] = end_of(i + skipped) - (are_lengths ? end_of(i) : 0);
  }
  tensor = TensorSpec::fixed(values);
}

std::optional<Segments> find_segments(const Schema& schema, const Call& call) {
  std::vector<Segments> found;
  int integers = 0;
  bool is_named = false;
  for (size_t i = 0; i < call.args.size(); ++i) {
    const Parameter& parameter = schema.parameters[i];
    const Value& value = call.args[i].value;
    if (value.is<None>()) continue;
    is_named |= describes_others(parameter.role);
    if (!value.is<TensorSpec>() || parameter.role == Role::Index || is_plain_data(parameter))
      continue;
    const DType dtype = value.as<TensorSpec>().dtype;
    if (dtype != DType::Int32 && dtype != DType::Int64) continue;
    ++integers;
    if (auto segments = segments_at(schema, call, i)) found.push_back(std::move(*segments));
  }
  if (found.empty() && !is_named) return std::nullopt;
  // Several such tensors depend on each other, in ways that only the kernel knows.
  if (found.size() != 1 || integers != 1 || found[0].totals.empty() ||
      call.args[found[0].position].value.as<TensorSpec>().shape.size() != 1) {
    throw InputError("its offsets, lengths or pivots fit only its real sizes");
  }
  return found[0];
}

}  // namespace shardcheck
