#include "report/views/grid.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "mesh/shards.h"
#include "report/escape.h"
#include "report/views/counterexample.h"

namespace shardcheck::views {
namespace {

/// As many as the style sheet has.
constexpr int kColors = 8;
constexpr int64_t kMostRows = 16;
constexpr int64_t kMostColumns = 16;
constexpr int kShared = -1;

struct Paint {
  /// The rank that holds the whole tensor, or else the first that holds each element.
  int rank = kShared;
  std::vector<int> owners;
  std::span<const int64_t> wrong;
};

std::vector<int> owners_of(const Shape& shape, const Layout& layout, const Mesh& mesh) {
  if (!has_shard(layout) || layout.size() != mesh.axes() || !fits(layout, shape.size())) return {};
  Tensor positions(DType::Int64, shape);
  std::iota(positions.data<int64_t>().begin(), positions.data<int64_t>().end(), 0);
  std::vector<int> owners(positions.numel(), kShared);
  for (int rank = mesh.ranks() - 1; rank >= 0; --rank) {
    Tensor piece = positions;
    for (int axis = 0; axis < mesh.axes(); ++axis) {
      if (!layout[axis].is_shard()) continue;
      piece = cut(piece, layout[axis], mesh.size(axis), mesh.coordinate(rank, axis));
    }
    for (const int64_t position : piece.data<int64_t>()) owners[position] = rank;
  }
  return owners;
}

std::string draw_cell(const Tensor& tensor, int64_t position, const Paint& paint) {
  const int rank = paint.owners.empty() ? paint.rank : paint.owners[position];
  std::string classes = rank == kShared ? "" : fmt::format("r{}", rank % kColors);
  if (std::ranges::binary_search(paint.wrong, position)) classes += " wrong";
  return fmt::format("<td{}>{}", classes.empty() ? "" : fmt::format(" class=\"{}\"", classes),
                     format_element(tensor, position));
}

/// Leading dimensions are stacked as rows. Of a large tensor, the part with the first wrong
/// element.
std::string draw_cells(const Tensor& tensor, const Paint& paint) {
  const int ndim = tensor.ndim();
  const int64_t columns = ndim == 0 ? 1 : tensor.size(ndim - 1);
  const int64_t rows = tensor.numel() / columns;
  const int64_t focus = paint.wrong.empty() ? 0 : std::min(paint.wrong[0], tensor.numel() - 1);
  const int64_t top = focus / columns / kMostRows * kMostRows;
  const int64_t left = focus % columns / kMostColumns * kMostColumns;
  const int64_t bottom = std::min(rows, top + kMostRows);
  const int64_t right = std::min(columns, left + kMostColumns);

  std::string html = "<table class=grid>";
  for (int64_t row = top; row < bottom; ++row) {
    html += ndim > 2 && row > top && row % tensor.size(ndim - 2) == 0 ? "<tr class=slab>" : "<tr>";
    for (int64_t column = left; column < right; ++column) {
      html += draw_cell(tensor, row * columns + column, paint);
    }
  }
  html += "</table>";
  if (rows <= kMostRows && columns <= kMostColumns) return html;
  return html + fmt::format("<small>rows {}:{}, columns {}:{}</small>", top, bottom, left, right);
}

std::string draw_tensor(std::string_view name, const Tensor& tensor, const Paint& paint) {
  return fmt::format("<figure><figcaption>{} <small>{}</small></figcaption>{}</figure>",
                     escape_markup(name), to_string(Value(TensorSpec::fixed(tensor))),
                     tensor.numel() == 0 ? "<small>empty</small>" : draw_cells(tensor, paint));
}

std::string strip(std::string_view label, std::string_view figures, int rank = kShared) {
  return fmt::format("<div class=strip><b{}>{}</b>{}</div>",
                     rank == kShared ? "" : fmt::format(" class=r{}", rank % kColors), label,
                     figures);
}

std::string output_name(const Counterexample& example, size_t output) {
  return example.expected.size() > 1 ? fmt::format("output {}", output) : "output";
}

std::string draw_inputs(const Counterexample& example, const std::vector<std::string>& names) {
  std::string figures;
  const auto inputs = example.call.tensors();
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto& values = inputs[i]->values;
    if (!values) continue;
    const Layout& layout = example.rule.inputs.at(i);
    figures += draw_tensor(names[i] + ": " + to_string(layout), *values,
                           {.owners = owners_of(values->shape(), layout, example.mesh)});
  }
  return strip("full", figures);
}

std::string draw_rank(const Counterexample& example, const std::vector<std::string>& names,
                      int rank) {
  std::string figures;
  for (size_t i = 0; i < example.locals.size(); ++i) {
    figures += draw_tensor(names.at(i), example.locals[i].at(rank), {.rank = rank});
  }
  figures += "<i>&rarr;</i>";
  if (rank >= std::ssize(example.outputs) || example.outputs[rank].empty()) {
    figures += "<i>no result</i>";
  } else {
    for (size_t i = 0; i < example.outputs[rank].size(); ++i) {
      figures += draw_tensor(output_name(example, i), example.outputs[rank][i], {.rank = rank});
    }
  }
  return strip(rank_name(example.mesh, rank), figures, rank);
}

std::string draw_outcome(const Counterexample& example) {
  const size_t output = example.output;
  if (output >= example.expected.size()) return "";
  std::string figures;
  if (const Tensor* actual = actual_of(example)) {
    const auto& claims = example.rule.outputs;
    const Layout layout = output < claims.size() ? claims[output].value_or(Layout()) : Layout();
    figures = draw_tensor(
        "recombined from " + to_string(layout), *actual,
        {.owners = owners_of(actual->shape(), layout, example.mesh), .wrong = example.wrong});
    figures += "<i>&ne;</i>";
  }
  figures += draw_tensor("expected", example.expected[output], {.wrong = example.wrong});
  return strip(output_name(example, output), figures);
}

}  // namespace

std::string draw_grids(const Counterexample& example) {
  const std::vector<std::string> names = example.call.tensor_names();
  std::string html = draw_inputs(example, names);
  const int ranks = example.mesh.ranks();
  for (int rank = 0; rank < std::min(ranks, kColors); ++rank)
    html += draw_rank(example, names, rank);
  if (ranks > kColors) html += strip("...", fmt::format("<i>{} more</i>", ranks - kColors));
  return html + draw_outcome(example);
}

}  // namespace shardcheck::views
