#include "report/json/read.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "mesh/shards.h"
#include "report/json.h"

namespace shardcheck::json {
namespace {

/// Only `lookup` takes so many, since it runs no kernel. Guards count them exactly, as doubles.
constexpr double kMostElementsDescribed = 0x1p53;

int64_t read_size(const Node& node) {
  if (read_number(node) < 0)
    throw InputError(fmt::format("the size {} is negative", read_number(node)));
  return read_number(node) > kMostElementsDescribed ? INT64_MAX : read_integer(node);
}

Shape read_shape(const Node& node) {
  const std::vector<int64_t> sizes = each(read_size)(node);
  if (sizes.size() > kMaxDims) {
    throw InputError(fmt::format("{} dimensions are past the limit of {}", sizes.size(), kMaxDims));
  }
  double elements = 1;
  for (const int64_t size : sizes) elements *= std::max(static_cast<double>(size), 1.0);
  if (elements > kMostElementsDescribed) {
    throw InputError(fmt::format("too large: the limit is {} elements a tensor, or 2^53 for lookup",
                                 kMaxElements));
  }
  return Shape(sizes);
}

Cell read_cell(const Node& node, DType dtype) {
  if (is_inexact(dtype)) {
    const double value = narrow(read_number(node), dtype);
    if (std::isinf(value) && std::isfinite(read_number(node))) {
      fail(node, fmt::format("a number that fits {}", to_string(dtype)));
    }
    return {.real = value};
  }
  if (node.is_boolean()) return {.integer = read_flag(node) ? 1 : 0};
  if (dtype == DType::Int64) return {.integer = read_integer(node)};
  const DType stored = dtype == DType::Bool ? DType::UInt8 : dtype;
  return {.integer = read_integer(node, std::lround(lowest(stored)), std::lround(highest(stored)))};
}

Tensor read_values(const Node& node, DType dtype, const Shape& shape) {
  const Node::array_t& values = items_of(node);
  if (!is_complex(dtype) && !values.empty() && values[0].is_array()) {
    throw InputError("expected one flat array in row-major order, not nested arrays");
  }
  if (std::ssize(values) != numel(shape)) {
    throw InputError(fmt::format("the shape {} takes {}, not {}", to_string(shape),
                                 count_of(numel(shape), "value"), values.size()));
  }
  Tensor tensor(dtype, shape);
  auto cell = tensor.data<Cell>().begin();
  for (const Node& value : values) {
    if (!is_complex(dtype)) {
      *cell++ = read_cell(value, dtype);
      continue;
    }
    if (!value.is_array() || items_of(value).size() != 2) fail(value, "[real, imaginary]");
    for (const Node& part : items_of(value)) *cell++ = read_cell(part, dtype);
  }
  return tensor;
}

Range read_range(const Node& node, DType dtype) {
  if (items_of(node).size() != 2) throw InputError("expected two numbers, [low, high]");
  const Range range{read_number(node[0]), read_number(node[1])};
  double low = std::max(range.low, lowest(dtype));
  if (!is_inexact(dtype)) low = std::ceil(low);
  if (!(low <= std::min(range.high, highest(dtype)))) {
    throw InputError(fmt::format("[{}, {}] is empty: it holds no {} value", range.low, range.high,
                                 to_string(dtype)));
  }
  return range;
}

TensorSpec read_spec(const Node& node) {
  static const std::vector<std::string> kKeys = {"shape", "dtype", "range", "also", "values"};
  for (const auto& [typed, value] : members_of(node)) {
    if (std::ranges::find(kKeys, lowercase(trim(typed))) != kKeys.end()) continue;
    throw InputError(fmt::format("a tensor has no '{}' (it takes {}){}", typed, join(kKeys, ", "),
                                 suggestion(typed, kKeys)));
  }
  TensorSpec spec{.shape = get(node, "shape", read_shape), .dtype = get(node, "dtype", read_dtype)};
  update(spec.range, node, "range", [&](const Node& n) { return read_range(n, spec.dtype); });
  update(spec.also, node, "also", [&](const Node& also) {
    if (!spec.range) throw InputError("it adds to a 'range', and there is none");
    const auto read_extra = [&](const Node& n) {
      read_cell(n, spec.dtype);
      return read_number(n);
    };
    return also.is_array() ? each(read_extra)(also) : std::vector{read_extra(also)};
  });
  update(spec.values, node, "values",
         [&](const Node& n) { return read_values(n, spec.dtype, spec.shape); });
  return spec;
}

Value read_value(const Node& node) {
  if (node.is_null()) return {};
  if (node.is_boolean()) return read_flag(node);
  if (node.is_number_integer()) return read_integer(node);
  if (node.is_number_float()) return read_number(node);
  if (node.is_string()) return std::string(trim(read_string(node)));
  if (node.is_array()) return each(read_value)(node);
  return read_spec(node);
}

Tensors read_pieces(const Node& node, const TensorSpec& full, const Layout& layout,
                    const Mesh& mesh) {
  if (std::ssize(items_of(node)) != mesh.ranks()) {
    throw InputError(fmt::format("expected a tensor for each of {}, not {}",
                                 count_of(mesh.ranks(), "rank"), items_of(node).size()));
  }
  Tensors pieces;
  for (const Node& piece : items_of(node)) {
    if (piece.is_array() && fits(layout, full.shape.size())) {
      const Shape shape = local_shape(full.shape, layout, mesh, static_cast<int>(pieces.size()));
      pieces.push_back(read_values(piece, full.dtype, shape));
    } else {
      pieces.push_back(read_tensor(piece));
    }
  }
  return pieces;
}

}  // namespace

DType read_dtype(const Node& node) { return parse_dtype(trim(read_string(node))); }

Tensor read_tensor(const Node& node) {
  TensorSpec spec = read_spec(node);
  if (!spec.values) throw InputError("'values' is missing");
  return std::move(*spec.values);
}

Call read_call(const Node& node) {
  Call call;
  for (const auto& [typed, value] : members_of(node)) {
    call.args.push_back(
        {std::string(trim(typed)), within(typed, [&] { return read_value(value); })});
  }
  return call;
}

Mesh read_mesh(const Node& node) {
  if (node.is_string()) return parse_mesh(read_string(node));
  const auto read_axis = [](const Node& size) { return read_integer(size); };
  return node.is_array() ? Mesh(each(read_axis)(node)) : Mesh({read_integer(node)});
}

Rule read_rule(const Node& node) {
  if (!trim(read_string(node)).ends_with("->")) return parse_rule(read_string(node));
  Rule rule = parse_rule(read_string(node) + "_");
  rule.outputs.clear();
  return rule;
}

Verdict read_verdict(const Node& node) {
  const std::string name = lowercase(trim(read_string(node)));
  for (const auto verdict :
       {Verdict::Holds, Verdict::Refuted, Verdict::Inconclusive, Verdict::Error}) {
    if (name == name_of(verdict)) return verdict;
  }
  fail(node, "holds, refuted, inconclusive or error");
}

Notes read_notes(const Node& node) {
  Notes notes;
  for (const auto& [typed, value] : members_of(node)) notes[typed] = read_string(value);
  return notes;
}

std::string read_id(const Node& node) {
  return node.is_number_integer() ? std::to_string(read_integer(node))
                                  : std::string(trim(read_string(node)));
}

std::vector<Tensors> read_locals(const Node& node, const Call& call, const Mesh& mesh,
                                 const Rule& rule) {
  const auto inputs = call.tensors();
  if (items_of(node).size() != inputs.size() || rule.inputs.size() != inputs.size()) {
    throw InputError(fmt::format("the call has {}, the rule {} and the locals {}",
                                 count_of(inputs.size(), "tensor input"), rule.inputs.size(),
                                 items_of(node).size()));
  }
  if (!inputs.empty() && axes_of(rule) != mesh.axes()) {
    throw InputError(fmt::format("the rule is not for the mesh {}", to_string(mesh)));
  }
  std::vector<Tensors> locals;
  locals.reserve(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    locals.push_back(read_pieces(items_of(node)[i], *inputs[i], rule.inputs[i], mesh));
  }
  return locals;
}

}  // namespace shardcheck::json

shardcheck::Call shardcheck::parse_args(std::string_view text, std::string_view source) {
  return within(source, [&] { return json::read_call(json::parse(text)); });
}
