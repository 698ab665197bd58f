#include "report/views/counterexample.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "base/text.h"
#include "report/views/describe.h"

namespace shardcheck::views {
namespace {

constexpr int64_t kMostListed = 32;
constexpr size_t kMostSingledOut = 5;
constexpr int kMostRanks = 8;
constexpr size_t kRowWidth = 84;

std::string format_real(double value, DType dtype) {
  if (std::isnan(value)) return "nan";
  const bool wide = dtype == DType::Float64 || dtype == DType::Complex128;
  return wide ? fmt::format("{}", value) : fmt::format("{}", static_cast<float>(value));
}

std::string format_nested(const Tensor& tensor, int dim, int64_t& position) {
  if (dim == tensor.ndim()) return format_element(tensor, position++);
  const auto next = [&](int64_t /*index*/) { return format_nested(tensor, dim + 1, position); };
  return "[" + join(std::views::iota(int64_t{0}, tensor.size(dim)), ", ", next) + "]";
}

std::string type_of(const Tensor& tensor) { return to_string(Value(TensorSpec::fixed(tensor))); }

/// Shrinking leaves most elements of a large tensor equal, and the few others tell the story.
std::string format_large(const Tensor& tensor) {
  const std::string first = format_element(tensor, 0);
  const std::string usual = first == format_element(tensor, tensor.numel() - 1) ? first : "0";
  std::vector<std::string> others;
  for (int64_t i = 0; i < tensor.numel() && others.size() <= kMostSingledOut; ++i) {
    const std::string element = format_element(tensor, i);
    if (element == usual) continue;
    others.push_back(fmt::format("{} = {}", to_string(coordinates_of(i, tensor.shape())), element));
  }
  if (others.size() <= kMostSingledOut) {
    return fmt::format("{} of {}{}{}", type_of(tensor), usual, others.empty() ? "" : ", but ",
                       join(others, ", "));
  }
  std::string text = type_of(tensor) + " of ";
  for (int64_t i = 0; i < kMostListed / 2; ++i) text += format_element(tensor, i) + ", ";
  return text + "...";
}

/// One row if the parts fit it, and else one for each.
void add_rows(std::vector<Row>& rows, std::string label, const std::vector<std::string>& parts) {
  if (parts.empty()) return;
  if (std::string line = join(parts, "   "); line.size() <= kRowWidth) {
    rows.push_back({std::move(label), std::move(line)});
    return;
  }
  for (const std::string& part : parts) rows.push_back({std::exchange(label, ""), part});
}

void add_ranks(std::vector<Row>& rows, const Counterexample& example,
               const std::vector<std::string>& names) {
  const int ranks = example.mesh.ranks();
  for (int rank = 0; rank < std::min(ranks, kMostRanks); ++rank) {
    std::vector<std::string> parts;
    parts.reserve(example.locals.size() + 1);
    for (size_t i = 0; i < example.locals.size(); ++i) {
      parts.push_back(names.at(i) + " = " + format_tensor(example.locals[i].at(rank)));
    }
    const bool finished = rank < std::ssize(example.outputs) && !example.outputs[rank].empty();
    parts.push_back("-> " + (finished ? join(example.outputs[rank], ", ", format_tensor)
                                      : std::string("no result")));
    add_rows(rows, rank_name(example.mesh, rank), parts);
  }
  if (ranks > kMostRanks) rows.push_back({"...", count_of(ranks - kMostRanks, "more rank")});
}

}  // namespace

const Tensor* actual_of(const Counterexample& example) {
  if (example.output >= example.actual.size()) return nullptr;
  const auto& actual = example.actual[example.output];
  return actual ? &*actual : nullptr;
}

std::string first_difference(const Counterexample& example) {
  const Tensor* actual = actual_of(example);
  if (actual == nullptr || example.wrong.empty() || example.output >= example.expected.size()) {
    return "";
  }
  const Tensor& expected = example.expected[example.output];
  const int64_t position = example.wrong[0];
  if (expected.ndim() == 0 || position >= std::min(expected.numel(), actual->numel())) return "";
  const std::string got = format_element(*actual, position);
  const std::string wanted = format_element(expected, position);
  return fmt::format("{}at {}{}", example.wrong.size() > 1 ? "first " : "",
                     to_string(coordinates_of(position, expected.shape())),
                     got == wanted ? "" : fmt::format(": got {}, expected {}", got, wanted));
}

std::string format_element(const Tensor& tensor, int64_t position) {
  const DType dtype = tensor.dtype();
  if (is_float(dtype)) return format_real(tensor.at(position), dtype);
  if (is_complex(dtype)) {
    const std::string imaginary = format_real(tensor.at(2 * position + 1), dtype);
    return fmt::format("{}{}{}j", format_real(tensor.at(2 * position), dtype),
                       imaginary.starts_with('-') ? "" : "+", imaginary);
  }
  const int64_t value = tensor.data<int64_t>()[position];
  if (dtype == DType::Bool && value <= 1) return value == 1 ? "True" : "False";
  return std::to_string(value);
}

std::string format_tensor(const Tensor& tensor) {
  if (tensor.numel() == 0) return "empty " + type_of(tensor);
  if (tensor.numel() > kMostListed) return format_large(tensor);
  int64_t position = 0;
  return format_nested(tensor, 0, position);
}

std::string rank_name(const Mesh& mesh, int rank) {
  if (mesh.axes() == 1) return fmt::format("rank {}", rank);
  const auto along = [&](int axis) { return std::to_string(mesh.coordinate(rank, axis)); };
  return fmt::format("rank {} ({})", rank, join(std::views::iota(0, mesh.axes()), ", ", along));
}

std::vector<Row> rows_of(std::string_view op, const Counterexample& example) {
  std::vector<Row> rows = {{"call", describe_call(op, example.call)},
                           {"mesh", to_string(example.mesh)}};
  for (const std::string& line : example.program) {
    rows.push_back({&line == example.program.data() ? "program" : "", line});
  }
  const std::vector<std::string> names = example.call.tensor_names();
  std::vector<std::string> inputs;
  for (const TensorSpec* input : example.call.tensors()) {
    inputs.push_back(names[inputs.size()] + " = " +
                     (input->values ? format_tensor(*input->values) : "?"));
  }
  add_rows(rows, "full", inputs);
  add_ranks(rows, example, names);

  const std::string which =
      example.expected.size() > 1 ? fmt::format("   (output {})", example.output) : "";
  if (const Tensor* actual = actual_of(example)) {
    rows.push_back({"recombined", format_tensor(*actual) + which});
  }
  if (example.output < example.expected.size()) {
    rows.push_back({"expected", format_tensor(example.expected[example.output]) + which});
  }
  if (std::string difference = first_difference(example); !difference.empty()) {
    rows.push_back({"differs", std::move(difference)});
  }
  return rows;
}

}  // namespace shardcheck::views
