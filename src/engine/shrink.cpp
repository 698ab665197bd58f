#include "engine/shrink.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "engine/check.h"
#include "engine/judge/single_trial.h"
#include "mesh/shards.h"
#include "search/minimise.h"
#include "search/placements.h"

namespace shardcheck {
namespace {

/// Shrinking a large counterexample stops after about this many elements have been run.
constexpr int64_t kElementBudget = 20'000'000;
/// A step of a function and of its shadow costs about as much as this many elements.
constexpr int64_t kElementsPerStep = 2000;
/// However large it is, it gets so many runs at its full size.
constexpr int kLeastRuns = 16;
/// With more numbers than this, nobody would read a counterexample in the call's own sizes.
constexpr int64_t kLargeExample = 1 << 16;
/// An error of this relative size is plain to see, and nobody would take it for rounding.
constexpr double kPlainError = 0.05;
/// Below this one, a few more trials look for a larger.
constexpr double kFaintError = 1e-3;
constexpr int kTriesForPlainer = 32;
constexpr int kTrialsForPlainer = 16;

Case split_of(const Operator& op, const Counterexample& found) {
  const PinnedCall pinned(op, found.call, found.mesh);
  Case example{found.origin.value_or(found.call), found.mesh};
  for (TensorSpec* spec : example.call.tensors()) {
    const size_t input = example.shares.size();
    if (!found.origin) spec->values.reset();
    example.inputs.push_back(pinned.handed_layout(found.rule, input));
    example.shares.push_back(shares_of(addresses_of(found.locals[input]), example.inputs[input],
                                       found.mesh, spec->shape));
  }
  return example;
}

bool lacks_dimension(const Counterexample& found) {
  if (found.reason != Reason::Layout) return false;
  const auto& layout = found.rule.outputs[found.output];
  return layout && !fits(*layout, found.expected[found.output].ndim());
}

bool gives_non_finite(const Counterexample& found) {
  return found.reason == Reason::Values && !is_finite(*found.actual[found.output]);
}

/// The largest error beside its element, or beside 1 if that is larger, up to `kPlainError`.
double visible_error(const Counterexample& found) {
  if (found.reason != Reason::Values) return kPlainError;
  const Tensor& expected = found.expected[found.output];
  double largest = 0;
  for (const int64_t position : found.wrong) {
    for (int64_t cell = position * expected.lanes(); cell < (position + 1) * expected.lanes();
         ++cell) {
      const double error = std::abs(found.actual[found.output]->at(cell) - expected.at(cell));
      if (!std::isfinite(error)) return kPlainError;
      largest = std::max(largest, error / std::max(std::abs(expected.at(cell)), 1.0));
    }
  }
  return std::min(largest, kPlainError);
}

/// A smaller case may fail in a more trivial way, such as the NaN mean of an empty shard.
bool is_same_fault(const Counterexample& smaller, const Counterexample& found) {
  return smaller.reason == found.reason && (lacks_dimension(found) || !lacks_dimension(smaller)) &&
         (gives_non_finite(found) || !gives_non_finite(smaller));
}

/// The first trial to fail may have failed by little, where most would by much.
Counterexample plainest(const Operator& op, Counterexample best) {
  if (!best.origin) return best;
  const Call call = *best.origin;
  Settings settings{.trials = kTrialsForPlainer, .tolerance = best.tolerance};
  for (; settings.seed < kTriesForPlainer && visible_error(best) < kFaintError; ++settings.seed) {
    for (Judgement& again : check(op, call, best.mesh, {&best.rule, 1}, settings).rules) {
      std::optional<Counterexample>& other = again.counterexample;
      if (other && is_same_fault(*other, best) && visible_error(*other) > visible_error(best)) {
        best = std::move(*other);
      }
    }
  }
  return best;
}

/// Whether each input has its dimensions, and shards as even and as far from empty, in both. If
/// not, the smaller case may fail for a reason that the call never had.
bool is_cut_alike(const Case& smaller, const Case& given) {
  const auto cuts_of = [](const Case& example) {
    std::vector<std::pair<int, unsigned>> cuts;
    for (const TensorSpec* spec : example.call.tensors()) {
      cuts.emplace_back(spec->shape.size(),
                        Cuts::of(spec->shape, example.inputs[cuts.size()], example.mesh));
    }
    return cuts;
  };
  return cuts_of(smaller) == cuts_of(given);
}

class Shrinker {
 public:
  Shrinker(const Operator& op, const Counterexample& found, const Shrinking& shrinking)
      : op_(op),
        shrinking_(shrinking),
        best_(found),
        given_(split_of(op, found)),
        least_error_(visible_error(found) / 2) {
    Tensors inputs;
    for (const TensorSpec* spec : found.call.tensors()) inputs.push_back(*spec->values);
    const Trace trace = op.trace(found.call, inputs, found.expected);
    overhead_ = 1 + (kElementsPerStep * std::ssize(trace.steps));
    elements_left_ = kElementBudget + (kLeastRuns * cost_of(found.locals));
  }

  Counterexample run() && {
    Aspects aspects = kValues;
    if (shrinking_.open) aspects |= kRanks | kSizes | kScalars;
    if (numbers_in(best_) > kLargeExample) aspects |= kSizes;
    minimise(given_, op_.schema(), [&](const Case& smaller) { return still_fails(smaller); },
             {.aspects = aspects,
              .has_budget = [&] { return runs_ < shrinking_.budget && elements_left_ > 0; }});
    return std::move(best_);
  }

 private:
  int64_t cost_of(const std::vector<Tensors>& locals) const {
    int64_t elements = overhead_;
    for (const Tensor& local : std::views::join(locals)) elements += local.numel();
    return elements;
  }

  /// Makes `smaller` the best so far if it fails for the same reason.
  bool still_fails(const Case& smaller) {
    if (!shrinking_.open && !is_cut_alike(smaller, given_)) return false;
    const std::optional<Tensors> inputs = full_inputs(smaller);
    if (!inputs) return false;
    const std::vector<Tensors> locals = locals_of(smaller);
    ++runs_;
    elements_left_ -= cost_of(locals);
    Experiment* experiment = experiment_for(smaller);
    if (experiment == nullptr) return false;
    auto found = run_trial(*experiment, *inputs, locals);
    if (!found || !*found || !is_same_fault(**found, best_)) return false;
    const double error = visible_error(**found);
    if (error < least_error_) return false;
    least_error_ = std::max(least_error_, error / 2);
    best_ = std::move(**found);
    return true;
  }

  /// Null if the rule is not claimed of the case's call. Kept while only values change.
  Experiment* experiment_for(const Case& example) {
    if (!pinned_ || pinned_->call() != example.call || pinned_->mesh() != example.mesh) {
      const auto& still_claimed = shrinking_.still_claimed;
      if (still_claimed && !still_claimed(example.call, example.mesh, best_.rule)) return nullptr;
      experiment_.reset();
      experiment_.emplace(pinned_.emplace(op_, example.call, example.mesh, best_.tolerance),
                          best_.rule);
    }
    return experiment_ ? &*experiment_ : nullptr;
  }

  const Operator& op_;
  const Shrinking& shrinking_;
  Counterexample best_;
  Case given_;
  double least_error_;
  /// What a run costs beside its elements.
  int64_t overhead_;
  int64_t elements_left_;
  int runs_ = 0;
  std::optional<PinnedCall> pinned_;
  std::optional<Experiment> experiment_;
};

}  // namespace

Counterexample shrink(const Operator& op, const Counterexample& counterexample,
                      const Shrinking& shrinking) {
  return Shrinker(op, plainest(op, counterexample), shrinking).run();
}

}  // namespace shardcheck
