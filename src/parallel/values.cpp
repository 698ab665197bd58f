#include "parallel/values.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <set>

#include "base/unique.h"
#include "trace/indices.h"

namespace shardcheck::parallel {
namespace {

using Draws = std::function<Tensor(int64_t attempt, Random&)>;
using Numbers = std::vector<double>;

/// How far a bias or a norm's scale moves from the example's, which is often all 0 or all 1.
constexpr double kVectorSpread = 0.2;
/// PyTorch's losses ignore this label whether or not the user means them to.
constexpr double kDefaultIgnoredLabel = -100;
/// Fewer numbers than this have a pattern by chance.
constexpr int64_t kLeastForPattern = 4;

/// Nearly normal: the sum of four uniform numbers, from one draw of bits.
double normal(Random& random) {
  const uint64_t bits = random.bits();
  double sum = 0;
  for (const int shift : {0, 16, 32, 48}) sum += static_cast<double>(bits >> shift & 0xffff);
  return (sum / 0xffff - 2) * std::numbers::sqrt3;
}

template <class Make>
Tensor filled_like(const Tensor& like, Make make) {
  Tensor tensor(like.dtype(), like.shape());
  for (int64_t cell = 0; cell < tensor.cell_count(); ++cell) tensor.set(cell, make(cell));
  return tensor;
}

Numbers cells_of(const Tensor& tensor) {
  Numbers cells(tensor.cell_count());
  for (int64_t cell = 0; cell < std::ssize(cells); ++cell) cells[cell] = tensor.at(cell);
  return cells;
}

int64_t row_length(const Tensor& tensor) {
  return tensor.ndim() == 0 ? 1 : std::max<int64_t>(tensor.shape().back(), 1);
}

Draws constant(const Tensor& value) {
  return [value](int64_t, Random&) { return value; };
}

Draws cotangents(const Tensor& like) {
  return [like](int64_t, Random& random) {
    return filled_like(like, [&](int64_t) { return normal(random); });
  };
}

/// A matrix keeps the size of what it multiplies, so that a deep model stays well conditioned.
Draws weights(const Tensor& example) {
  const Shape& shape = example.shape();
  // A row of ones, such as a scale of shape [1, 1, C], is a vector too.
  const bool is_vector = std::ranges::count_if(shape, [](int64_t size) { return size > 1; }) < 2;
  // Experts are stacked as [E, in, out] or [E, out, in], and filters as [out, in, k, k].
  double fan_in = is_vector ? 1 : shape.back();
  if (shape.size() == 3) fan_in = std::max<double>(fan_in, shape[1]);
  if (shape.size() > 3) fan_in = example.numel() / std::max<double>(shape[0], 1);
  return [=](int64_t, Random& random) {
    return filled_like(example, [&](int64_t cell) {
      return is_vector ? example.at(cell) + kVectorSpread * normal(random)
                       : normal(random) / std::sqrt(fan_in);
    });
  };
}

/// Floats of the example's size, and of its sign if it has but one.
Draws floats(const Tensor& example, const std::optional<Range>& given) {
  const Numbers cells = cells_of(example);
  const auto [least, most] = std::ranges::minmax(cells);
  const double size = least == most ? 1 : std::max(-least, most) / 2;
  Range range{-HUGE_VAL, HUGE_VAL};
  if (least >= 0 && least < most && example.numel() >= 2 * kLeastForPattern) {
    range = {least > 0 ? least / 4 : 0, most <= 1 ? most : HUGE_VAL};
  }
  range = given.value_or(range);
  return [=](int64_t attempt, Random& random) {
    const int64_t length = row_length(example) * example.lanes();
    Numbers row(length);
    for (double& value : row) value = normal(random);
    const double shift = random.one_in(2) ? 3 : -3;
    return filled_like(example, [&](int64_t cell) {
      const auto value =
          size *
          std::to_array(
              {
                  normal(random),
                  // Ties.
                  std::round(normal(random)),
                  // Every token is nearly the same, so one expert gets all and the others none.
                  row[cell % length] + normal(random) / 16,
                  // All of one sign, which a maximum that starts from 0 gets wrong.
                  normal(random) + shift,
                  // Beside these an epsilon matters.
                  normal(random) / 256,
                  normal(random) * 4,
              })
              .at(attempt % 6);
      if (range.contains(value)) return value;
      if (std::isfinite(range.high - range.low)) {
        return range.low + random.unit() * (range.high - range.low);
      }
      return value < range.low ? range.low + std::abs(value) : range.high - std::abs(value);
    });
  };
}

/// Padding at the end of each row, or zeros anywhere. No row is left without a 1.
Draws masks(const Tensor& example) {
  return [example](int64_t attempt, Random& random) {
    const int64_t length = row_length(example);
    int64_t kept = 0;
    return filled_like(example, [&](int64_t cell) {
      if (cell % length == 0) kept = attempt % 2 == 0 ? 1 : random.between(1, length);
      if (attempt % 4 == 0) return cell % length == 0 || random.one_in(2);
      return cell % length < kept ||
             (attempt % 4 == 2 && cell >= example.numel() / 2 && cell >= length);
    });
  };
}

/// The ends of the range, and the rows on either side of each cut, if a rank has a part of the
/// table. A special index has a twin on each rank, which a local index mistakes for it.
Numbers landmarks_in(Range range, const Numbers& special, const Mesh& mesh) {
  Numbers landmarks = {range.low, range.high};
  for (const int64_t ranks : mesh.sizes()) {
    const double rows = std::ceil((range.high + 1) / ranks);
    for (int64_t rank = 0; rank < ranks; ++rank) {
      for (const double offset : {-1, 0}) add_new(landmarks, rank * rows + offset);
      for (const double index : special) add_new(landmarks, rank * rows + std::fmod(index, rows));
    }
  }
  std::erase_if(landmarks, [&](double index) { return !range.contains(index); });
  return landmarks;
}

Draws indices(const Tensor& example, Range range, const Numbers& special, const Mesh& mesh) {
  const Numbers landmarks = landmarks_in(range, special, mesh);
  return [=](int64_t attempt, Random& random) {
    const auto any = [&] {
      return range.low + std::floor(random.unit() * (range.high - range.low + 1));
    };
    const double odd = random.pick(special.empty() || attempt % 12 >= 6 ? landmarks : special);
    const double common = any();
    const int64_t length = row_length(example);
    return filled_like(example, [&](int64_t cell) {
      switch (attempt % 6) {
        case 1:
          if (random.one_in(3)) return odd;
          return random.one_in(2) ? random.pick(landmarks) : any();
        // The first half of the batch, or the end of each row: some rank has nothing else.
        case 2:
          return 2 * cell < example.numel() ? odd : any();
        case 3:
          return 2 * (cell % length) >= length ? odd : any();
        case 4:
          return common;
        case 5:
          return random.pick(landmarks);
        default:
          return any();
      }
    });
  };
}

/// Offsets, positions and permutations, which other integers could not stand in for.
bool is_ordered(const Tensor& example) {
  Numbers cells = cells_of(example);
  cells.resize(row_length(example));
  if (std::ranges::is_sorted(cells)) return true;
  std::ranges::sort(cells);
  return std::ranges::adjacent_find(cells, [](double a, double b) { return b != a + 1; }) ==
         cells.end();
}

/// A square mask, or one of more dimensions, says which token sees which: the plan may count on it.
bool is_padding_mask(const Tensor& example) {
  const auto is_flag = [](double value) { return value == 0 || value == 1; };
  const Numbers cells = cells_of(example);
  const bool is_square = example.ndim() == 2 && example.size(0) == example.size(1);
  return (example.ndim() == 1 || example.ndim() == 2) && !is_square &&
         std::ranges::all_of(cells, is_flag) && std::ranges::count(cells, 1) > 0;
}

/// Integers vary only as far as the trace shows which are valid.
Draws integers(const Tensor& example, const TensorSpec& spec, const IndexUse& use, const Mesh& mesh,
               const Numbers& literals) {
  const Numbers cells = cells_of(example);
  Numbers special = spec.also;
  if (spec.range) {
    const Range range{
        std::ceil(std::max(spec.range->low, std::min(spec.range->high, 0.0) - INT16_MAX)),
        std::floor(std::min(spec.range->high, std::max(spec.range->low, 0.0) + INT32_MAX))};
    std::ranges::copy_if(use.special, std::back_inserter(special),
                         [&](int64_t value) { return range.contains(value); });
    return indices(example, range, special, mesh);
  }
  if (!use.bound) return is_padding_mask(example) ? masks(example) : constant(example);

  const Range range{0, static_cast<double>(*use.bound - 1)};
  for (const double value : use.special) {
    const bool is_meant = value != kDefaultIgnoredLabel || std::ranges::count(literals, value) > 0;
    if (is_meant) add_new(special, value);
  }
  for (const double value : cells) {
    if (!range.contains(value)) add_new(special, value);
  }
  return use.is_free || !is_ordered(example) ? indices(example, range, special, mesh)
                                             : constant(example);
}

/// The example, unless it only gave a shape for a range that it is not in.
std::optional<Tensor> own_value(const ModelInput& input, const TensorSpec& spec) {
  if (input.role == ModelInput::Role::Cotangent) return std::nullopt;
  if (!spec.range) return input.example;
  const bool fits = std::ranges::all_of(cells_of(input.example),
                                        [&](double value) { return spec.allows(value); });
  return fits ? std::optional(input.example) : std::nullopt;
}

}  // namespace

bool is_mask(const Tensor& example) {
  if (!is_finite(example)) return true;
  std::set<double> values;
  for (int64_t cell = 0; cell < example.cell_count() && values.size() <= 2; ++cell)
    values.insert(example.at(cell));
  return values.size() == 2 && values.contains(0) && example.numel() >= kLeastForPattern;
}

ModelValues::ModelValues(std::span<const ModelInput> inputs, const Call& call, const Mesh& mesh,
                         const Trace& trace) {
  const auto specs = call.tensors();
  const auto draws_for = [&](int position) {
    const auto& [role, example] = inputs[position];
    const TensorSpec& spec = *specs.at(position);
    if (spec.values || example.numel() == 0) return constant(example);
    if (role == ModelInput::Role::Cotangent) return cotangents(example);
    if (role == ModelInput::Role::Weight) return weights(example);
    if (!is_inexact(example.dtype())) {
      return integers(example, spec, index_use_of(trace, position, inputs.size()), mesh,
                      trace.literals);
    }
    if (spec.range || !is_mask(example)) return floats(example, spec.range);
    return is_padding_mask(example) ? masks(example) : constant(example);
  };
  for (int position = 0; position < std::ssize(inputs); ++position) {
    draws_.push_back(draws_for(position));
    examples_.push_back(own_value(inputs[position], *specs.at(position)));
  }
}

void ModelValues::draw(int64_t attempt, Random& random, Tensors& inputs) const {
  inputs.clear();
  for (size_t input = 0; input < draws_.size(); ++input) {
    const bool is_own = attempt == 0 && examples_[input];
    inputs.push_back(is_own ? *examples_[input] : draws_[input](attempt, random));
  }
}

}  // namespace shardcheck::parallel
