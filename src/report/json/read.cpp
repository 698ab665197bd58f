#include "report/json/read.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "mesh/shards.h"
#include "report/json.h"

namespace shardcheck::json {
namespace {

int64_t read_size(const Node& node) {
  if (node.number() < 0) throw InputError(fmt::format("the size {} is negative", node.number()));
  return node.number() > kMaxElements ? kMaxElements + 1 : node.integer();
}

Shape read_shape(const Node& node) {
  const std::vector<int64_t> sizes = each(read_size)(node);
  if (sizes.size() > kMaxDims) {
    throw InputError(fmt::format("{} dimensions are past the limit of {}", sizes.size(), kMaxDims));
  }
  if (!is_valid_shape(sizes)) {
    throw InputError(fmt::format("too large: the limit is {} elements a tensor", kMaxElements));
  }
  Shape shape;
  for (const int64_t size : sizes) shape.push_back(size);
  return shape;
}

Cell read_cell(const Node& node, DType dtype) {
  if (is_inexact(dtype)) {
    const double value = narrow(node.number(), dtype);
    if (std::isinf(value) && std::isfinite(node.number())) {
      node.fail(fmt::format("a number that fits {}", to_string(dtype)));
    }
    return {.real = value};
  }
  if (node.is<bool>()) return {.integer = node.flag() ? 1 : 0};
  if (dtype == DType::Int64) return {.integer = node.integer()};
  const DType stored = dtype == DType::Bool ? DType::UInt8 : dtype;
  return {.integer = node.integer(std::lround(lowest(stored)), std::lround(highest(stored)))};
}

Tensor read_values(const Node& node, DType dtype, const Shape& shape) {
  const Node::Array& values = node.items();
  if (!is_complex(dtype) && !values.empty() && values[0].is<Node::Array>()) {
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
    if (!value.is<Node::Array>() || value.items().size() != 2) value.fail("[real, imaginary]");
    for (const Node& part : value.items()) *cell++ = read_cell(part, dtype);
  }
  return tensor;
}

Range read_range(const Node& node, DType dtype) {
  if (node.items().size() != 2) throw InputError("expected two numbers, [low, high]");
  const Range range{node.items()[0].number(), node.items()[1].number()};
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
  for (const Member& member : node.members()) {
    if (std::ranges::find(kKeys, lowercase(trim(member.key))) != kKeys.end()) continue;
    throw InputError(fmt::format("a tensor has no '{}' (it takes {}){}", member.key,
                                 join(kKeys, ", "), suggestion(member.key, kKeys)));
  }
  TensorSpec spec{.shape = node.get("shape", read_shape), .dtype = node.get("dtype", read_dtype)};
  node.update(spec.range, "range", [&](const Node& n) { return read_range(n, spec.dtype); });
  node.update(spec.also, "also", [&](const Node& also) {
    if (!spec.range) throw InputError("it adds to a 'range', and there is none");
    const auto read_number = [&](const Node& n) {
      read_cell(n, spec.dtype);
      return n.number();
    };
    return also.is<Node::Array>() ? each(read_number)(also) : std::vector{read_number(also)};
  });
  node.update(spec.values, "values",
              [&](const Node& n) { return read_values(n, spec.dtype, spec.shape); });
  return spec;
}

Value read_value(const Node& node) {
  if (node.is_null()) return {};
  if (node.is<bool>()) return node.flag();
  if (node.is<int64_t>()) return node.integer();
  if (node.is<double>()) return node.number();
  if (node.is<std::string>()) return std::string(trim(node.text()));
  if (node.is<Node::Array>()) return each(read_value)(node);
  return read_spec(node);
}

Tensors read_pieces(const Node& node, const TensorSpec& full, const Layout& layout,
                    const Mesh& mesh) {
  if (std::ssize(node.items()) != mesh.ranks()) {
    throw InputError(fmt::format("expected a tensor for each of {}, not {}",
                                 count_of(mesh.ranks(), "rank"), node.items().size()));
  }
  Tensors pieces;
  for (const Node& piece : node.items()) {
    if (piece.is<Node::Array>() && fits(layout, full.shape.size())) {
      const Shape shape = local_shape(full.shape, layout, mesh, static_cast<int>(pieces.size()));
      pieces.push_back(read_values(piece, full.dtype, shape));
    } else {
      pieces.push_back(read_tensor(piece));
    }
  }
  return pieces;
}

}  // namespace

DType read_dtype(const Node& node) { return parse_dtype(trim(node.text())); }

Tensor read_tensor(const Node& node) {
  TensorSpec spec = read_spec(node);
  if (!spec.values) throw InputError("'values' is missing");
  return std::move(*spec.values);
}

Call read_call(const Node& node) {
  Call call;
  for (const Member& member : node.members()) {
    call.args.push_back({std::string(trim(member.key)),
                         within(member.key, [&] { return read_value(member.value); })});
  }
  return call;
}

Mesh read_mesh(const Node& node) {
  if (node.is<std::string>()) return parse_mesh(node.text());
  const auto read_axis = [](const Node& size) { return size.integer(); };
  return node.is<Node::Array>() ? Mesh(each(read_axis)(node)) : Mesh({node.integer()});
}

Rule read_rule(const Node& node) {
  if (!trim(node.text()).ends_with("->")) return parse_rule(node.text());
  Rule rule = parse_rule(node.text() + "_");
  rule.outputs.clear();
  return rule;
}

Verdict read_verdict(const Node& node) {
  const std::string name = lowercase(trim(node.text()));
  for (const auto verdict :
       {Verdict::Holds, Verdict::Refuted, Verdict::Inconclusive, Verdict::Error}) {
    if (name == name_of(verdict)) return verdict;
  }
  node.fail("holds, refuted, inconclusive or error");
}

Notes read_notes(const Node& node) {
  Notes notes;
  for (const Member& member : node.members()) notes[member.key] = member.value.text();
  return notes;
}

std::string read_id(const Node& node) {
  return node.is<int64_t>() ? std::to_string(node.integer()) : std::string(trim(node.text()));
}

std::vector<Tensors> read_locals(const Node& node, const Call& call, const Mesh& mesh,
                                 const Rule& rule) {
  const auto inputs = call.tensors();
  if (node.items().size() != inputs.size() || rule.inputs.size() != inputs.size()) {
    throw InputError(fmt::format("the call has {}, the rule {} and the locals {}",
                                 count_of(inputs.size(), "tensor input"), rule.inputs.size(),
                                 node.items().size()));
  }
  if (!inputs.empty() && axes_of(rule) != mesh.axes()) {
    throw InputError(fmt::format("the rule is not for the mesh {}", to_string(mesh)));
  }
  std::vector<Tensors> locals;
  locals.reserve(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    locals.push_back(read_pieces(node.items()[i], *inputs[i], rule.inputs[i], mesh));
  }
  return locals;
}

}  // namespace shardcheck::json

shardcheck::Call shardcheck::parse_args(std::string_view text, std::string_view source) {
  return within(source, [&] { return json::read_call(json::parse(text)); });
}
