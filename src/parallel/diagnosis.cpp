#include "parallel/diagnosis.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/text.h"
#include "engine/judge/compare.h"

namespace shardcheck::parallel {
namespace {

/// An account of the fault must leave no more than this share of its error. Half precision adds a
/// few percent of its own, so more is allowed where several elements rule out chance.
constexpr double kUnexplained = 1e-3;
constexpr double kUnexplainedInMany = 0.125;
constexpr int64_t kManyElements = 4;

double dot(const Tensor& a, const Tensor& b) {
  double sum = 0;
  for (int64_t cell = 0; cell < a.cell_count(); ++cell) sum += a.at(cell) * b.at(cell);
  return sum;
}

/// One output on every rank, beside its right value.
class Suspect {
 public:
  Suspect(const Counterexample& example, size_t output, std::span<const std::string> axes)
      : mesh_(example.mesh),
        axes_(axes),
        layout_(example.rule.outputs[output].value()),
        expected_(example.expected[output]) {
    for (const Tensors& outputs : example.outputs) locals_.push_back(&outputs[output]);
  }

  bool is_misshapen() const {
    return compare_shapes(locals_, layout_, mesh_, expected_).has_value();
  }
  bool is_finite() const {
    return std::ranges::all_of(locals_,
                               [](const Tensor* local) { return shardcheck::is_finite(*local); });
  }
  double error() const { return distance(layout_, 1); }

  /// Nothing if no simple account leaves less than `bound`.
  std::string account(double bound) const {
    if (std::ranges::all_of(locals_,
                            [](const Tensor* local) { return largest_magnitude(*local) == 0; })) {
      return "is all zeros";
    }
    const double factor = dot(recombine(locals_, layout_, mesh_, expected_.shape()), expected_) /
                          dot(expected_, expected_);
    if (std::isnormal(factor) && distance(layout_, 1 / factor) <= bound) {
      if (std::string words = scaled_by(factor, bound); !words.empty()) return words;
    }
    for (const auto& [reduction, words] : {std::pair(Reduction::Sum, "is not summed over "),
                                           {Reduction::Avg, "is not averaged over "},
                                           {Reduction::Max, "lacks a maximum over "},
                                           {Reduction::Min, "lacks a minimum over "}}) {
      if (!can_reduce(reduction, expected_.dtype())) continue;
      const std::string axes = axes_where([&](unsigned chosen) {
        const auto partial = reduced(chosen, reduction);
        return partial && distance(*partial, 1) <= bound;
      });
      if (!axes.empty()) return words + axes;
    }
    return "";
  }

 private:
  /// The relative error of the worst replica under `layout`, once it is multiplied by `factor`.
  double distance(const Layout& layout, double factor) const {
    double worst = 0;
    for (int view = 0; view < view_count(layout, mesh_); ++view) {
      const Tensor actual = recombine(locals_, layout, mesh_, expected_.shape(), view);
      double squares = 0;
      for (int64_t cell = 0; cell < actual.cell_count(); ++cell) {
        squares += std::pow(factor * actual.at(cell) - expected_.at(cell), 2);
      }
      const double size = dot(expected_, expected_);
      if (squares > 0) worst = std::max(worst, size > 0 ? std::sqrt(squares / size) : 1);
    }
    return worst;
  }

  /// The layout with Partials on the `chosen` axes, if those are all replicated.
  std::optional<Layout> reduced(unsigned chosen, Reduction reduction) const {
    Layout layout = layout_;
    for (int axis = 0; axis < mesh_.axes(); ++axis) {
      if ((chosen >> axis & 1U) == 0) continue;
      if (!layout[axis].is_replicate()) return std::nullopt;
      layout[axis] = Placement::partial(reduction);
    }
    return layout;
  }

  /// The sets of fewest axes, each a bit of the argument, that satisfy `test`: "`dp` or `tp`".
  template <class Test>
  std::string axes_where(Test test) const {
    std::vector<std::string> sets;
    for (int count = 1; count <= mesh_.axes() && sets.empty(); ++count) {
      for (unsigned chosen = 1; chosen < 1U << mesh_.axes(); ++chosen) {
        if (std::popcount(chosen) != count || !test(chosen)) continue;
        std::vector<std::string> names;
        for (int axis = 0; axis < mesh_.axes(); ++axis) {
          if ((chosen >> axis & 1U) != 0) names.push_back(axes_[axis]);
        }
        sets.push_back(join(names, " and "));
      }
    }
    return join(sets, " or ");
  }

  std::string scaled_by(double factor, double bound) const {
    int ranks = 0;
    const std::string axes = axes_where([&](unsigned chosen) {
      int product = 1;
      for (int axis = 0; axis < mesh_.axes(); ++axis) {
        if ((chosen >> axis & 1U) != 0) product *= mesh_.size(axis);
      }
      const bool fits =
          product > 1 && distance(layout_, factor > 1 ? 1.0 / product : product) <= bound;
      if (fits) ranks = product;
      return fits;
    });
    // One number is always a multiple of another.
    if (axes.empty() && expected_.numel() == 1) return "";
    if (axes.empty()) return fmt::format("is {:.3g} times the right value", factor);
    return fmt::format("is the right value {} the {} ranks of {}",
                       factor > 1 ? "times" : "divided by", ranks, axes);
  }

  const Mesh& mesh_;
  std::span<const std::string> axes_;
  Layout layout_;
  const Tensor& expected_;
  std::vector<const Tensor*> locals_;
};

}  // namespace

WrongTensor diagnose(WrongTensor named, const Counterexample& example, size_t output,
                     std::span<const std::string> axes) {
  const Suspect suspect(example, output, axes);
  named.error = 1;
  if (suspect.is_misshapen()) {
    named.diagnosis = example.complaints.at(output);
  } else if (!suspect.is_finite()) {
    named.diagnosis = "is not finite";
  } else {
    named.error = suspect.error();
    const Tensor& expected = example.expected[output];
    const bool is_loose = is_half(expected.dtype()) || expected.numel() >= kManyElements;
    named.diagnosis = suspect.account(std::min(named.error, 1.0) *
                                      (is_loose ? kUnexplainedInMany : kUnexplained));
  }
  return named;
}

std::string describe(const WrongTensor& tensor) {
  std::string subject = fmt::format("the {} of `{}`", tensor.kind, tensor.name);
  if (tensor.kind == "buffer") subject = fmt::format("the buffer `{}`", tensor.name);
  if (tensor.kind == "output")
    subject = tensor.name == "output" ? "the output" : "`" + tensor.name + "`";
  if (!tensor.diagnosis.empty()) return subject + " " + tensor.diagnosis;
  return fmt::format("{} is off by {:.3g}%", subject, 100 * tensor.error);
}

}  // namespace shardcheck::parallel
