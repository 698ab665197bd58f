#pragma once

#include <climits>
#include <cmath>
#include <functional>
#include <span>
#include <string>
#include <unordered_set>

#include "search/coverage.h"
#include "search/moves.h"

namespace shardcheck {

/// Makes a case, or fails to. It is no `rc::Seq`, which would swallow a kernel's Ctrl-C.
using CaseSource = std::function<std::optional<Case>()>;

/// Puts cases to an oracle, each at most once, and counts its replies.
class Campaign {
 public:
  enum class Reply : uint8_t {
    /// The case says nothing, as when the kernel rejects it.
    Void,
    Passed,
    Failed,
  };
  using Oracle = std::function<Reply(const Case&)>;

  /// The totals at which a run ends.
  struct Goal {
    int passes = INT_MAX;
    int failures = 1;
  };

  explicit Campaign(Oracle oracle) : oracle_(std::move(oracle)) {}

  /// Draws up to `draws` cases, until either total is reached.
  void run(int64_t draws, const CaseSource& source, Goal goal);
  /// The same for these, in order.
  void run(std::span<const Case> cases, Goal goal);

  bool has_asked(const Case& example) const { return asked_.contains(identity_of(example)); }
  int passes() const { return passes_; }

 private:
  Oracle oracle_;
  std::unordered_set<std::string> asked_;
  int passes_ = 0;
  int failures_ = 0;
};

/// A search for a better case than a given one.
struct Climb {
  std::function<double(const Case&)> merit;
  /// Whether the kernel takes the case whose merit was asked last. It is the costly step.
  std::function<bool(const Case&)> accepts;
  /// The most variants to weigh, and to put to `accepts`.
  int variants = 0;
  int runs = INT_MAX;
  /// A case of this merit ends the climb.
  double enough = HUGE_VAL;
};

/// Varies `start`, which has `merit`, and moves on to each accepted variant that has more.
Case climb(Case start, double merit, Variation& variation, const Climb& goal);

/// A case that there may or may not be time for.
struct Option {
  Features features;
  double price = 1;
};

/// The positions of the options to spend `budget` on, best first. Each is the one that adds most to
/// the coverage for its price. The first `least` are taken whatever they cost.
std::vector<size_t> most_varied(std::span<const Option> options, double budget, size_t least = 1);

}  // namespace shardcheck
