#include "trace/constants.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <optional>
#include <ranges>
#include <set>
#include <utility>

#include "base/unique.h"
#include "trace/steps.h"

namespace shardcheck {
namespace {

using Numbers = std::vector<double>;

constexpr int64_t kConstantsPerFixedTensor = 16;
/// Each step of a deep model adds some. Those of the steps nearest to an input are kept.
constexpr size_t kMostPerTensor = 48;
/// Larger integers are sentinels, such as the end of a slice, and not thresholds.
constexpr double kLargestInteger = 0x1p53;
/// Smaller integers in a list are dimensions and strides, which would crowd out the scalars.
constexpr double kLeastListedInteger = 9;
/// Drawn sizes pass the smaller ones anyway, and no small call can pass the larger ones.
constexpr Range kSizes{4, 8192};

constexpr std::array<std::string_view, 6> kComparisons = {"eq", "ne", "lt", "le", "gt", "ge"};

/// These also give a number back as it is: a sum does if it is the only term.
constexpr std::array<std::string_view, 4> kManyToOne = {"abs", "linalg_vector_norm", "reduce_sum",
                                                        "sum"};

void add(Numbers& numbers, double value) {
  if (std::isfinite(value)) add_new(numbers, value + 0.0);
}

void add_numbers_of(const Value& value, Numbers& numbers) {
  const double least_integer = value.is<Value::List>() ? kLeastListedInteger : 0;
  for_each_leaf(value, [&](const Value& leaf) {
    if (leaf.is<double>()) add(numbers, leaf.number());
    if (leaf.is<int64_t>() &&
        Range{least_integer, kLargestInteger}.contains(std::abs(leaf.number())))
      add(numbers, leaf.number());
    if (!leaf.is<TensorSpec>()) return;
    const auto& spec = leaf.as<TensorSpec>();
    if (spec.values) {
      const int64_t cells = spec.values->cell_count();
      const int64_t stride = cells / kConstantsPerFixedTensor + 1;
      for (int64_t i = 0; i < cells; i += stride) add(numbers, spec.values->at(i));
    } else if (spec.range) {
      for (const double end : {spec.range->low, spec.range->high}) add(numbers, end);
      for (const double extra : spec.also) add(numbers, extra);
    }
  });
}

Numbers numbers_of(const Call& call) {
  Numbers numbers;
  for (const Argument& arg : call.args) add_numbers_of(arg.value, numbers);
  return numbers;
}

/// The constant operand of `x * 3` or `3 - x`.
struct Operand {
  double value;
  bool comes_first;
};

std::optional<Operand> constant_operand(const Call& call) {
  for (size_t position = 0; position < std::min<size_t>(call.args.size(), 2); ++position) {
    Numbers numbers;
    add_numbers_of(call.args[position].value, numbers);
    const Value& value = call.args[position].value;
    const bool is_constant =
        value.is_number() || (value.is<TensorSpec>() && value.as<TensorSpec>().values);
    if (is_constant && numbers.size() == 1) return Operand{numbers[0], position == 0};
  }
  return std::nullopt;
}

/// The operand for which an arithmetic step with the constant `c` gives `result`.
std::optional<double> solve(std::string_view op, const Operand& c, double result) {
  if (op == "add") return result - c.value;
  if (op == "mul") return result / c.value;
  if (op == "sub") return c.comes_first ? c.value - result : result + c.value;
  if (op == "rsub") return c.value - result;
  if (op == "div") return c.comes_first ? c.value / result : result * c.value;
  if ((op == "pow" || op == "integer_pow") && !c.comes_first) return std::pow(result, 1 / c.value);
  return std::nullopt;
}

/// The same for a step of one operand. A reduction's operand has equal elements.
std::optional<double> solve(const Trace::Step& step, double result) {
  static const std::map<std::string_view, double (*)(double)> kInverses = {
      {"abs", [](double y) { return -y; }},
      {"exp", [](double y) { return std::log(y); }},
      {"exp2", [](double y) { return std::log2(y); }},
      {"expm1", [](double y) { return std::log1p(y); }},
      {"log10", [](double y) { return std::pow(10, y); }},
      {"log1p", [](double y) { return std::expm1(y); }},
      {"log2", [](double y) { return std::exp2(y); }},
      {"log", [](double y) { return std::exp(y); }},
      {"logistic", [](double y) { return std::log(y / (1 - y)); }},
      {"neg", [](double y) { return -y; }},
      {"reciprocal", [](double y) { return 1 / y; }},
      {"rsqrt", [](double y) { return 1 / (y * y); }},
      {"sigmoid", [](double y) { return std::log(y / (1 - y)); }},
      {"sqrt", [](double y) { return y * y; }},
      {"square", [](double y) { return std::sqrt(y); }},
      {"tanh", [](double y) { return std::atanh(y); }}};
  const std::string_view op = short_name(step);
  if (const auto found = kInverses.find(op); found != kInverses.end()) return found->second(result);
  if (step.operands.empty() || step.results.empty()) return std::nullopt;
  const double terms = static_cast<double>(numel(step.call.tensors()[0]->shape)) /
                       static_cast<double>(numel(step.results[0].shape));
  if (op == "sum" || op == "reduce_sum") return result / terms;
  if (op == "linalg_vector_norm") return result / std::sqrt(terms);
  return std::nullopt;
}

/// Where a cast to a narrower integer wraps around.
void add_ends_of_casts(const Trace::Step& step, Numbers& numbers) {
  for (const Argument& arg : step.call.args) {
    if (!arg.value.is<DType>()) continue;
    const DType dtype = arg.value.as<DType>();
    if (!is_integer(dtype) || dtype == DType::Int64) continue;
    for (const double end : {lowest(dtype), highest(dtype)}) add(numbers, end);
  }
}

/// What matters in the step's operands, if `wanted` matters in its results.
Numbers through(const Trace::Step& step, const Numbers& wanted) {
  const std::string_view op = short_name(step);
  Numbers own = numbers_of(step.call);
  if (std::ranges::count(kComparisons, op) > 0) return own;

  if (const auto constant = constant_operand(step.call); constant && solve(op, *constant, 1)) {
    Numbers found;
    for (const double result : wanted) add(found, solve(op, *constant, result).value());
    // Most functions bend near 0 or 1, as `tanh(x / 1e9)` does at 1e9.
    const bool shifts = op == "add" || op.ends_with("sub");
    add(found, solve(op, *constant, shifts ? 0 : 1).value());
    return found;
  }
  Numbers found = std::move(own);
  add_ends_of_casts(step, found);
  for (const double result : wanted) {
    add(found, solve(step, result).value_or(result));
    if (std::ranges::count(kManyToOne, op) > 0) add(found, result);
  }
  // One of two scalars may scale the operand first: softplus compares `x * beta` with `threshold`.
  Numbers scalars;
  for (const Argument& arg : step.call.args) {
    if (arg.value.is_number()) add_numbers_of(arg.value, scalars);
  }
  if (scalars.size() == 2) {
    add(found, scalars[0] / scalars[1]);
    add(found, scalars[1] / scalars[0]);
  }
  return found;
}

/// A `view` spells out sizes that follow its operand's, and are no constants of the code.
bool is_size_of_operand(const Trace::Step& step, int64_t size) {
  return std::ranges::any_of(step.call.tensors(), [&](const TensorSpec* operand) {
    return std::ranges::count(operand->shape, size) > 0 || numel(operand->shape) == size;
  });
}

}  // namespace

std::vector<double> constants_in(const Call& call) {
  Numbers constants;
  for (const double number : numbers_of(call)) {
    add(constants, number);
    add(constants, -number);
  }
  return constants;
}

std::vector<std::vector<double>> constants_by_input(const Trace& trace, size_t inputs) {
  size_t next = inputs;
  for (const Trace::Step& step : trace.steps) next += step.results.size();
  std::vector<Numbers> by_tensor(next);
  for (const Trace::Step& step : trace.steps | std::views::reverse) {
    Numbers wanted;
    for (size_t left = step.results.size(); left > 0; --left) {
      for (const double number : std::exchange(by_tensor[--next], {})) add(wanted, number);
    }
    const Numbers found = through(step, wanted);
    for (const int operand : step.operands) {
      if (operand == Trace::kClosedOver) continue;
      Numbers merged = found;
      for (const double number : by_tensor.at(operand)) add(merged, number);
      merged.resize(std::min(merged.size(), kMostPerTensor));
      by_tensor[operand] = std::move(merged);
    }
  }
  by_tensor.resize(inputs);
  for (Numbers& numbers : by_tensor) {
    for (const double literal : trace.literals) add(numbers, literal);
  }
  return by_tensor;
}

std::vector<int64_t> size_constants(const Trace& trace) {
  std::set<int64_t> sizes;
  const auto note = [&](double number) {
    number = std::abs(number);
    if (kSizes.contains(number) && number == std::floor(number)) sizes.insert(std::llround(number));
  };
  for (const Trace::Step& step : trace.steps) {
    for (const Argument& arg : step.call.args) {
      for_each_leaf(arg.value, [&](const Value& leaf) {
        if (!leaf.is<int64_t>()) return;
        if (&leaf == &arg.value || !is_size_of_operand(step, leaf.as<int64_t>()))
          note(leaf.number());
      });
    }
  }
  std::ranges::for_each(trace.literals, note);
  return {sizes.begin(), sizes.end()};
}

}  // namespace shardcheck
