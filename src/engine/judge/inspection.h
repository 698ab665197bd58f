#pragma once

#include <optional>
#include <vector>

#include "engine/judge/rounding.h"

namespace shardcheck {

/// Judges one outcome against any number of output layouts.
class Inspection {
 public:
  /// `buffer` is scratch space, which the caller keeps to spare an allocation in each trial.
  Inspection(Experiment& experiment, const Outcome& outcome, std::vector<const Tensor*>& buffer)
      : experiment_(experiment),
        outcome_(outcome),
        buffer_(buffer),
        rounding_(experiment, outcome) {}

  /// Why the run fails whatever the layouts are: a rank raised, or gave too few or many outputs.
  std::optional<Reason> breakdown() const;
  /// Whether a failure of shapes, or a breakdown, only follows from a decision that rounding
  /// flipped.
  bool is_diverted();

  /// How `output` fails to be a split under `layout`, beyond rounding and the order of ties.
  /// The run must not have broken down.
  std::optional<Mismatch> mismatch(size_t output, const Layout& layout);

  /// The counterexample that the outcome is to `rule`, or to its own labels if it has them.
  std::optional<Counterexample> refute(const Rule& rule);

  /// Why a failure that was met so far does not count.
  std::optional<SetAside> set_aside() const { return set_aside_; }
  /// Whether that leaves it open if the outputs are right.
  bool is_undecided() const {
    return set_aside_ && set_aside_ != SetAside::Rounding && set_aside_ != SetAside::Tolerance;
  }

 private:
  void note(SetAside why);
  void discount(const Recombined& output, const Tensor& actual, std::vector<int64_t>& cells);
  bool differs_only_in_ties(size_t output, const Layout& layout);
  std::optional<Layout> claimed(const Rule& rule, size_t output) const;
  std::string describe(size_t output, const Layout& layout, const Mismatch& wrong);
  Counterexample record(const Rule& rule, Reason reason, std::string message);
  Counterexample record(const Rule& rule, size_t output, const Mismatch& wrong,
                        const std::string& complaint);

  Experiment& experiment_;
  const Outcome& outcome_;
  std::vector<const Tensor*>& buffer_;
  RoundingCheck rounding_;
  std::optional<SetAside> set_aside_;
};

}  // namespace shardcheck
