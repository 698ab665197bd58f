#include "parallel/origin.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace shardcheck::parallel {
namespace {

/// Two numbers are the same within this share of their tensor's largest. Float64 loses far less,
/// and millions of numbers are still further apart.
constexpr double kSame = 0x1p-38;

/// Every number that one side has.
class Pool {
 public:
  Pool(const Recording& run, TensorList inputs) {
    for (const Tensor& input : inputs) add(input);
    for (const Recording::Step& step : run.steps) {
      for (const Tensor& value : step.values) add(value);
    }
    std::ranges::sort(sizes_);
  }

  /// Signs are left out, since one side may subtract where the other adds a negation.
  bool has(const Tensor& tensor, double factor) const {
    const double slack = kSame * factor * largest_magnitude(tensor);
    return std::ranges::all_of(tensor.data<double>(), [&](double value) {
      const double size = factor * std::abs(value);
      if (size <= slack || !std::isfinite(size)) return true;
      const auto nearest = std::ranges::lower_bound(sizes_, size - slack);
      return nearest != sizes_.end() && *nearest <= size + slack;
    });
  }

 private:
  void add(const Tensor& tensor) {
    if (!is_inexact(tensor.dtype())) return;
    for (const double value : tensor.data<double>()) {
      if (std::isnormal(value)) sizes_.push_back(std::abs(value));
    }
  }

  std::vector<double> sizes_;
};

/// The steps of one pass that lead to the wrong tensors, earliest first.
struct Trail {
  std::vector<const Origin*> unmatched;
  /// The last steps that were still matched.
  std::vector<const Origin*> matched;
};

Trail trail_of(const Recording& run, const Pool& other, std::span<const double> factors,
               std::span<const size_t> wrong, bool is_backward) {
  // Operands come before their steps, so the latest is never met again.
  std::set<int> pending;
  for (const size_t tensor : wrong)
    pending.insert(run.writers[tensor].begin(), run.writers[tensor].end());
  Trail trail;
  while (!pending.empty()) {
    const Recording::Step& step = run.steps[pending.extract(std::prev(pending.end())).value()];
    // Where only gradients are wrong, the forward pass did no harm. Gathering them comes after it.
    if (is_backward && !step.site.is_backward() && !trail.unmatched.empty()) continue;
    const auto is_matched = [&](const Tensor& value) {
      return std::ranges::any_of(factors, [&](double factor) { return other.has(value, factor); });
    };
    // Integers and zeros are on both sides by chance, so the search goes on through them.
    const bool tells = std::ranges::any_of(
        step.values, [](const Tensor& value) { return largest_magnitude(value) > 0; });
    const bool is_right = tells && std::ranges::all_of(step.values, is_matched);
    if (tells && step.site.is_backward() == is_backward) {
      (is_right ? trail.matched : trail.unmatched).push_back(&step.site);
    }
    if (!is_right) pending.insert(step.operands.begin(), step.operands.end());
  }
  std::ranges::reverse(trail.unmatched);
  return trail;
}

bool is_within(const std::string& module, const std::string& outer) {
  return outer.empty() || module == outer || module.starts_with(outer + ".");
}

}  // namespace

std::optional<Origin> find_origin(const Recordings& runs, TensorList inputs,
                                  std::span<const size_t> wrong, bool is_backward) {
  std::vector<double> inverses = runs.factors;
  for (double& factor : inverses) factor = 1 / factor;
  const auto lost =
      trail_of(runs.plain, Pool(runs.ranks, inputs), runs.factors, wrong, is_backward).unmatched;
  const auto [foreign, right] =
      trail_of(runs.ranks, Pool(runs.plain, inputs), inverses, wrong, is_backward);
  if (lost.empty() && !foreign.empty()) return *foreign.front();
  if (lost.empty()) {
    // The right numbers are there, but in the wrong places.
    const std::vector<int>& writers = runs.plain.writers[wrong.front()];
    return writers.empty() ? std::nullopt : std::optional(runs.plain.steps[writers[0]].site);
  }

  // The plain side knows the module: on a rank, one flat buffer mixes right shares with wrong ones.
  // A rank's own step there has the line of the parallel code.
  const std::string& module = lost.front()->module;
  const auto inside = std::ranges::find_if(
      foreign, [&](const Origin* site) { return is_within(site->module, module); });
  if (inside != foreign.end()) return **inside;
  // A rank's step may make no wrong number, and only lack some.
  const auto same = std::ranges::find_if(right, [&](const Origin* site) {
    return site->module == module && site->op == lost.front()->op;
  });
  if (same != right.end()) return **same;
  const bool ranks_enter = std::ranges::any_of(runs.ranks.steps, [&](const Recording::Step& step) {
    return is_within(step.site.module, module);
  });
  const auto around = std::ranges::find_if(
      foreign, [&](const Origin* site) { return is_within(module, site->module); });
  Origin origin = ranks_enter || around == foreign.end() ? *lost.front() : **around;
  origin.module = module;
  return origin;
}

}  // namespace shardcheck::parallel
