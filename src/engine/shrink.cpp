#include "engine/shrink.h"

#include <rapidcheck/Seq.h>
#include <rapidcheck/seq/Create.h>
#include <rapidcheck/seq/Transform.h>
#include <rapidcheck/shrinkable/Create.h>
#include <rapidcheck/shrinkable/Operations.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "engine/check.h"
#include "engine/judge/single_trial.h"
#include "engine/shrink/witness.h"
#include "mesh/decompose.h"
#include "mesh/shards.h"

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
constexpr int kTriesForPlainer = 8;
constexpr int kTrialsForPlainer = 16;

Witness witness_of(const Operator& op, const Counterexample& found) {
  const Subject subject(op, found.call, found.mesh);
  Witness witness{found.origin.value_or(found.call), found.mesh};
  for (TensorSpec* spec : witness.call.tensors()) {
    const size_t input = witness.shares.size();
    if (!found.origin) spec->values.reset();
    witness.layouts.push_back(subject.handed_layout(found.rule, input));
    witness.shares.push_back(shares_of(addresses_of(found.locals[input]), witness.layouts[input],
                                       found.mesh, spec->shape));
  }
  return witness;
}

/// The full value of `shares`, if its dtype holds it exactly and its spec allows it.
std::optional<Tensor> whole_of(const Tensors& shares, const Layout& layout, const Mesh& mesh,
                               const TensorSpec& spec) {
  std::vector<const Tensor*> locals(mesh.ranks());
  for (int rank = 0; rank < mesh.ranks(); ++rank)
    locals[rank] = &shares[share_of(rank, layout, mesh)];
  const Tensor exact = recombine(locals, without(Placement::Kind::Shard, layout), mesh, spec.shape);
  Tensor whole = exact.clone();
  if (is_inexact(whole.dtype())) whole.narrow();
  const bool rounds = std::ranges::count(layout, Reduction::Norm, &Placement::reduction) > 0;
  if ((whole != exact && !rounds) || (spec.values && whole != *spec.values)) return std::nullopt;
  for (int64_t i = 0; i < whole.cell_count(); ++i) {
    if (!spec.allows(whole.at(i))) return std::nullopt;
    const auto is_negative = [&](const Tensor& share) { return share.at(i) < 0; };
    if (rounds && std::ranges::any_of(shares, is_negative)) return std::nullopt;
  }
  return whole;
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

/// Whether each input's shards are as even, and as far from empty, in both. If not, the smaller
/// case may fail for a reason that the call never had.
bool is_cut_alike(const Witness& smaller, const Witness& given) {
  const auto cuts_of = [](const Witness& witness) {
    std::vector<std::pair<bool, bool>> cuts;
    for (const TensorSpec* spec : witness.call.tensors()) {
      const Layout& layout = witness.layouts[cuts.size()];
      const Shape last = local_shape(spec->shape, layout, witness.mesh, witness.mesh.ranks() - 1);
      cuts.emplace_back(last == local_shape(spec->shape, layout, witness.mesh, 0),
                        numel(last) == 0);
    }
    return cuts;
  };
  return cuts_of(smaller) == cuts_of(given);
}

/// A witness, and the move from which to go on. Starting over after each success would be
/// quadratic.
struct Step {
  Witness witness;
  size_t cursor = 0;
};
using SharedStep = std::shared_ptr<const Step>;

class Shrinker {
 public:
  Shrinker(const Operator& op, const Counterexample& found, const Shrinking& shrinking)
      : op_(op),
        shrinking_(shrinking),
        best_(found),
        witness_(witness_of(op, found)),
        least_error_(visible_error(found) / 2) {
    Tensors inputs;
    for (const TensorSpec* spec : found.call.tensors()) inputs.push_back(*spec->values);
    const Trace trace = op.trace(found.call, inputs, found.expected);
    overhead_ = 1 + (kElementsPerStep * std::ssize(trace.steps));
    elements_left_ = kElementBudget + (kLeastRuns * cost_of(found.locals));
  }

  Counterexample run() && {
    if (shrinking_.open) {
      descend(call_moves, false);
    } else if (numbers_in(best_) > kLargeExample) {
      descend(size_moves, false);
    }
    descend(value_moves, true);
    // Once most values are 0, smaller shapes may keep the rest.
    while (shrinking_.open && descend(call_moves, false)) descend(value_moves, true);
    return std::move(best_);
  }

 private:
  bool can_run() const { return runs_ < shrinking_.budget && elements_left_ > 0; }

  int64_t cost_of(const std::vector<Tensors>& locals) const {
    int64_t elements = overhead_;
    for (const Tensor& local : std::views::join(locals)) elements += local.numel();
    return elements;
  }

  /// Returns whether the witness shrank. `same_moves` says that a step leaves the moves as they
  /// are.
  bool descend(std::vector<Move> (*moves_of)(const Witness&), bool same_moves) {
    auto moves = std::make_shared<const std::vector<Move>>(moves_of(witness_));
    const auto smaller = [&](const SharedStep& step) {
      if (!same_moves) moves = std::make_shared<const std::vector<Move>>(moves_of(step->witness));
      return rc::seq::mapMaybe(
          rc::seq::range<size_t>(0, can_run() ? moves->size() : 0),
          [this, step, moves](size_t offset) -> rc::Maybe<SharedStep> {
            const size_t cursor = (step->cursor + offset) % moves->size();
            auto changed = can_run() ? (*moves)[cursor](step->witness) : std::nullopt;
            if (!changed) return rc::Nothing;
            return std::make_shared<const Step>(Step{std::move(*changed), cursor});
          });
    };
    const auto [smallest, steps] = rc::shrinkable::findLocalMin(
        rc::shrinkable::shrinkRecur(std::make_shared<const Step>(Step{witness_}), smaller),
        [&](const SharedStep& step) { return still_fails(step->witness); });
    witness_ = smallest->witness;
    return steps > 0;
  }

  /// Makes `witness` the best so far if it fails for the same reason.
  bool still_fails(const Witness& witness) {
    if (!shrinking_.open && !is_cut_alike(witness, witness_)) return false;
    const auto specs = witness.call.tensors();
    Tensors inputs;
    std::vector<Tensors> locals(specs.size());
    for (size_t input = 0; input < specs.size(); ++input) {
      const Layout& layout = witness.layouts[input];
      const auto whole = whole_of(witness.shares[input], layout, witness.mesh, *specs[input]);
      if (!whole) return false;
      inputs.push_back(*whole);
      for (int rank = 0; rank < witness.mesh.ranks(); ++rank) {
        locals[input].push_back(local_of(witness.shares[input], layout, witness.mesh, rank));
      }
    }
    ++runs_;
    elements_left_ -= cost_of(locals);
    Experiment* experiment = experiment_for(witness);
    if (experiment == nullptr) return false;
    auto found = run_trial(*experiment, inputs, locals);
    if (!found || !*found || !is_same_fault(**found, best_)) return false;
    const double error = visible_error(**found);
    if (error < least_error_) return false;
    least_error_ = std::max(least_error_, error / 2);
    best_ = std::move(**found);
    return true;
  }

  /// Null if the rule is not claimed of the witness's call. Kept while only values change.
  Experiment* experiment_for(const Witness& witness) {
    if (!subject_ || subject_->call() != witness.call || subject_->mesh() != witness.mesh) {
      const auto& still_claimed = shrinking_.still_claimed;
      if (still_claimed && !still_claimed(witness.call, witness.mesh, best_.rule)) return nullptr;
      experiment_.reset();
      experiment_.emplace(subject_.emplace(op_, witness.call, witness.mesh, best_.tolerance),
                          best_.rule);
    }
    return experiment_ ? &*experiment_ : nullptr;
  }

  const Operator& op_;
  const Shrinking& shrinking_;
  Counterexample best_;
  Witness witness_;
  double least_error_;
  /// What a run costs beside its elements.
  int64_t overhead_;
  int64_t elements_left_;
  int runs_ = 0;
  std::optional<Subject> subject_;
  std::optional<Experiment> experiment_;
};

}  // namespace

Counterexample shrink(const Operator& op, const Counterexample& counterexample,
                      const Shrinking& shrinking) {
  return Shrinker(op, plainest(op, counterexample), shrinking).run();
}

}  // namespace shardcheck
