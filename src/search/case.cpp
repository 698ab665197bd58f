#include "search/case.h"

#include <fmt/format.h>

#include <algorithm>
#include <ostream>

#include "base/text.h"
#include "mesh/decompose.h"
#include "mesh/recombine.h"

namespace shardcheck {
namespace {

std::optional<Tensor> full_input(const Tensors& shares, const Layout& layout, const Mesh& mesh,
                                 const TensorSpec& spec) {
  std::vector<const Tensor*> locals(mesh.ranks());
  for (int rank = 0; rank < mesh.ranks(); ++rank)
    locals[rank] = &shares[share_of(rank, layout, mesh)];
  const Tensor exact = recombine(locals, without(Placement::Kind::Shard, layout), mesh, spec.shape);
  Tensor whole = exact.clone();
  if (is_inexact(whole.dtype())) whole.narrow();
  const bool rounds = has_reduction(layout, Reduction::Norm);
  if ((whole != exact && !rounds) || (spec.values && whole != *spec.values)) return std::nullopt;
  for (int64_t i = 0; i < whole.cell_count(); ++i) {
    if (!spec.allows(whole.at(i))) return std::nullopt;
    const auto is_negative = [&](const Tensor& share) { return share.at(i) < 0; };
    if (rounds && std::ranges::any_of(shares, is_negative)) return std::nullopt;
  }
  return whole;
}

std::string text_of(const Inputs& inputs) {
  return join(inputs, ", ", [](const Layout& layout) { return to_string(layout); });
}

std::string text_of(const Tensor& tensor) {
  std::string text;
  for (int64_t i = 0; i < tensor.cell_count(); ++i) {
    text += fmt::format("{}{}", i == 0 ? "" : ", ", tensor.at(i));
  }
  return "[" + text + "]";
}

}  // namespace

std::string identity_of(const Case& example) {
  std::string identity = to_string(example.call) + to_string(example.mesh);
  for (const TensorSpec* tensor : example.call.tensors()) {
    if (tensor->range) identity += fmt::format(" {}..{}", tensor->range->low, tensor->range->high);
    for (const double extra : tensor->also) identity += fmt::format(" {}", extra);
    if (tensor->values) {
      const auto bytes = std::as_bytes(tensor->values->data<Cell>());
      const std::string_view cells(reinterpret_cast<const char*>(bytes.data()), bytes.size());
      identity += fmt::format(" {:x}", std::hash<std::string_view>()(cells));
    }
    identity += ';';
  }
  return identity + text_of(example.inputs);
}

bool can_take(const TensorSpec& tensor, const Placement& placement) {
  if (placement.is_shard()) return placement.dim >= 0 && placement.dim < tensor.shape.size();
  return placement.is_replicate() || can_reduce(placement.reduction, tensor.dtype);
}

bool suits(const Call& call, const Inputs& inputs) {
  return std::ranges::equal(call.tensors(), inputs, [](const auto* tensor, const Layout& layout) {
    return std::ranges::all_of(layout, [&](const Placement& p) { return can_take(*tensor, p); });
  });
}

std::optional<Tensors> full_inputs(const Case& example) {
  Tensors inputs;
  for (const TensorSpec* spec : example.call.tensors()) {
    const size_t input = inputs.size();
    auto whole = full_input(example.shares[input], example.inputs[input], example.mesh, *spec);
    if (!whole) return std::nullopt;
    inputs.push_back(std::move(*whole));
  }
  return inputs;
}

std::vector<Tensors> locals_of(const Case& example) {
  std::vector<Tensors> locals(example.shares.size());
  for (size_t input = 0; input < locals.size(); ++input) {
    for (int rank = 0; rank < example.mesh.ranks(); ++rank) {
      locals[input].push_back(
          local_of(example.shares[input], example.inputs[input], example.mesh, rank));
    }
  }
  return locals;
}

std::ostream& operator<<(std::ostream& out, const Case& example) {
  out << to_string(example.call) << " on mesh " << to_string(example.mesh);
  if (!example.inputs.empty()) out << ", placed " << text_of(example.inputs);
  const std::vector<std::string> names = example.call.tensor_names();
  for (size_t input = 0; input < example.shares.size(); ++input) {
    out << "\n  " << names[input] << ": "
        << join(example.shares[input], " and ", [](const Tensor& one) { return text_of(one); });
  }
  return out;
}

}  // namespace shardcheck
