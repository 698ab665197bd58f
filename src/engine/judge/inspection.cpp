#include "engine/judge/inspection.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "engine/judge/ties.h"
#include "mesh/shards.h"

namespace shardcheck {
namespace {

std::string type_of(DType dtype, const Shape& shape) {
  return fmt::format("{}{}", to_string(dtype), to_string(shape));
}

std::string describe_shapes(Locals locals, const Layout& layout, const Mesh& mesh,
                            const Tensor& expected) {
  if (!fits(layout, expected.ndim())) {
    return fmt::format("has {}, so it cannot be {}", count_of(expected.ndim(), "dimension"),
                       to_string(layout));
  }
  int rank = 0;
  const auto wanted = [&] { return local_shape(expected.shape(), layout, mesh, rank); };
  while (locals[rank]->dtype() == expected.dtype() && locals[rank]->shape() == wanted()) ++rank;
  return fmt::format("is {} on rank {}, where {} needs {}",
                     type_of(locals[rank]->dtype(), locals[rank]->shape()), rank, to_string(layout),
                     type_of(expected.dtype(), wanted()));
}

std::vector<int64_t> positions_of(std::vector<int64_t> cells, int lanes) {
  for (int64_t& cell : cells) cell /= lanes;
  cells.erase(std::ranges::unique(cells).begin(), cells.end());
  return cells;
}

std::string name_of(size_t output, size_t outputs) {
  return outputs == 1 ? "the output" : fmt::format("output {}", output);
}

bool can_recombine(const Layout& layout, DType dtype) {
  return std::ranges::all_of(layout, [&](const Placement& placement) {
    return !placement.is_partial() || can_reduce(placement.reduction, dtype);
  });
}

bool orders_complex(const Layout& layout, DType dtype) {
  return is_complex(dtype) && picks_a_share(layout);
}

/// The relative error that passes as rounding without a measurement. In 16 bits a real fault may be
/// as small as one rounding error, and a minimum or maximum rounds nothing.
double unquestioned_error(DType dtype, const Layout& layout) {
  return is_half(dtype) || (picks_a_share(layout) && !adds_shares(layout)) ? 0
                                                                           : tolerance_of(dtype);
}

bool is_mislabelled(const Outcome& outcome, size_t output) {
  if (outcome.run.labels.empty()) return false;
  const Label& label = outcome.run.labels[output];
  const Tensor& expected = outcome.expected[output];
  return label.shape != expected.shape() || label.dtype != expected.dtype();
}

}  // namespace

std::optional<Reason> Inspection::breakdown() const {
  if (outcome_.run.end == MeshRun::End::Raised) return Reason::Error;
  return outcome_.is_complete() ? std::nullopt : std::optional(Reason::Shape);
}

bool Inspection::is_diverted() {
  if (!rounding_.is_diverted()) return false;
  note(SetAside::FlippedDecision);
  return true;
}

std::optional<Mismatch> Inspection::mismatch(size_t output, const Layout& layout) {
  const PinnedCall& pinned = experiment_.pinned();
  const Mesh& mesh = pinned.mesh();
  const Tensor& expected = outcome_.expected[output];
  const Locals locals = outcome_.locals(output, buffer_);
  if (auto wrong = compare_shapes(locals, layout, mesh, expected)) {
    return is_diverted() ? std::nullopt : wrong;
  }
  if (!pinned.specifies(output) || expected.numel() == 0) return std::nullopt;
  if (orders_complex(layout, expected.dtype())) return Mismatch{Reason::Layout};
  if (is_complex(expected.dtype()) && !can_recombine(layout, expected.dtype())) {
    note(SetAside::Undefined);
    return std::nullopt;
  }

  const double tolerance = unquestioned_error(expected.dtype(), layout);
  for (int view = 0, views = view_count(layout, mesh); view < views; ++view) {
    Tensor actual = recombine(locals, layout, mesh, expected.shape(), view);
    std::vector<int64_t> cells = wrong_cells(actual, expected, locals, layout, mesh, tolerance);
    if (cells.empty()) continue;
    if (!is_inexact(expected.dtype()) && differs_only_in_ties(output, layout)) break;
    discount({output, layout, view, mesh, expected.shape()}, actual, cells);
    if (!cells.empty()) return Mismatch{Reason::Values, std::move(actual), std::move(cells)};
  }
  return std::nullopt;
}

void Inspection::discount(const Recombined& output, const Tensor& actual,
                          std::vector<int64_t>& cells) {
  const Tolerance& tolerance = experiment_.pinned().tolerance();
  if (tolerance != Tolerance() && is_inexact(actual.dtype())) {
    std::erase_if(cells, [&](int64_t cell) {
      const double expected = outcome_.expected[output.output].at(cell);
      return std::abs(actual.at(cell) - expected) <=
             tolerance.absolute + (tolerance.relative * std::abs(expected));
    });
  }
  if (cells.empty()) return note(SetAside::Tolerance);
  if (const auto why = rounding_.discount(output, actual, cells)) note(*why);
}

void Inspection::note(SetAside why) {
  if (!is_undecided()) set_aside_ = why;
}

/// Replicas must still agree with each other, so all views have to be the same.
bool Inspection::differs_only_in_ties(size_t output, const Layout& layout) {
  const PinnedCall& pinned = experiment_.pinned();
  const auto dim = pinned.op().tie_dim(pinned.call(), output);
  if (!dim) return false;
  const Tensor& expected = outcome_.expected[output];
  const Locals locals = outcome_.locals(output, buffer_);
  const Tensor actual = recombine(locals, layout, pinned.mesh(), expected.shape());
  return selects_same_values(outcome_.inputs[0], *dim, expected, actual) &&
         !compare_values(locals, layout, pinned.mesh(), actual);
}

std::optional<Counterexample> Inspection::refute(const Rule& rule) {
  const MeshRun& run = outcome_.run;
  const size_t count = outcome_.expected.size();
  if (const auto reason = breakdown()) {
    if (is_diverted()) return std::nullopt;
    if (reason == Reason::Error) return record(rule, *reason, run.message);
    return record(rule, *reason,
                  "a rank does not give the full call's " + count_of(count, "output"));
  }
  std::optional<Counterexample> found;
  for (size_t output = 0; output < count; ++output) {
    const auto layout = claimed(rule, output);
    if (!layout) continue;
    const auto wrong =
        is_mislabelled(outcome_, output) ? Mismatch{Reason::Shape} : mismatch(output, *layout);
    if (!wrong) continue;
    const std::string complaint = describe(output, *layout, *wrong);
    if (!found) found = record(rule, output, *wrong, complaint);
    if (!experiment_.pinned().op().is_model()) break;
    found->complaints[output] = complaint;
  }
  return found;
}

Counterexample Inspection::record(const Rule& rule, size_t output, const Mismatch& wrong,
                                  const std::string& complaint) {
  const std::string label = outcome_.run.labels.empty() ? "" : outcome_.run.labels[output].name;
  const std::string name = label.empty() ? name_of(output, outcome_.expected.size()) : label;
  Counterexample found = record(rule, wrong.reason, name + " " + complaint);
  found.output = output;
  found.output_name = label;
  found.wrong = positions_of(wrong.cells, outcome_.expected[output].lanes());
  if (wrong.actual) found.actual[output] = wrong.actual;
  for (auto& actual : found.actual) {
    if (actual) (actual = actual->clone())->narrow();
  }
  return found;
}

std::optional<Layout> Inspection::claimed(const Rule& rule, size_t output) const {
  const auto& labels = outcome_.run.labels;
  if (!labels.empty()) return labels[output].layout;
  return output < rule.outputs.size() ? rule.outputs[output] : std::nullopt;
}

std::string Inspection::describe(size_t output, const Layout& layout, const Mismatch& wrong) {
  const Tensor& expected = outcome_.expected[output];
  if (is_mislabelled(outcome_, output)) {
    const Label& label = outcome_.run.labels[output];
    return fmt::format("is labelled {}, but the full result is {}",
                       type_of(label.dtype, label.shape),
                       type_of(expected.dtype(), expected.shape()));
  }
  if (orders_complex(layout, expected.dtype())) {
    return fmt::format("is complex, and so has no order for {}", to_string(layout));
  }
  if (wrong.reason != Reason::Values) {
    return describe_shapes(outcome_.locals(output, buffer_), layout, experiment_.pinned().mesh(),
                           expected);
  }
  return fmt::format("recombined as {} is wrong in {} of {}", to_string(layout),
                     positions_of(wrong.cells, expected.lanes()).size(),
                     count_of(expected.numel(), "element"));
}

Counterexample Inspection::record(const Rule& rule, Reason reason, std::string message) {
  const PinnedCall& pinned = experiment_.pinned();
  const MeshRun& run = outcome_.run;
  Counterexample found{.call = pinned.call(),
                       .mesh = pinned.mesh(),
                       .rule = rule,
                       .reason = reason,
                       .outputs = run.outputs,
                       .expected = {outcome_.expected.begin(), outcome_.expected.end()},
                       .message = std::move(message),
                       .origin = pinned.call(),
                       .tolerance = pinned.tolerance()};
  for (TensorSpec* spec : found.call.tensors()) {
    const size_t input = found.locals.size();
    *spec = TensorSpec::fixed(outcome_.inputs[input]);
    Tensors& locals = found.locals.emplace_back();
    for (const Tensors& inputs : run.inputs) locals.push_back(inputs[input]);
  }
  if (!run.labels.empty()) found.rule.outputs.clear();
  for (const Label& label : run.labels) found.rule.outputs.emplace_back(label.layout);
  if (found.rule.outputs.empty()) found.rule.outputs.resize(found.expected.size());

  found.actual.resize(found.expected.size());
  for (size_t output = 0; output < found.actual.size() && !breakdown(); ++output) {
    const auto layout = claimed(rule, output);
    const Locals locals = outcome_.locals(output, buffer_);
    const Tensor& expected = found.expected[output];
    if (layout && !compare_shapes(locals, *layout, pinned.mesh(), expected)) {
      found.actual[output] = recombine(locals, *layout, pinned.mesh(), expected.shape());
    }
  }
  return found;
}

}  // namespace shardcheck
