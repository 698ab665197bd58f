#include "calls/explore.h"

#include <algorithm>
#include <array>
#include <climits>
#include <unordered_set>

#include "calls/coverage.h"
#include "calls/mutation.h"
#include "calls/probe.h"
#include "calls/roles.h"
#include "calls/safety.h"
#include "calls/size_constants.h"

namespace shardcheck {
namespace {

/// A mutation is listed as often as it should be tried.
constexpr std::array<Mutation, 22> kMutations = {
    change_argument,     change_argument,  change_argument,     change_argument,
    change_argument,     change_argument,  change_all_dtypes,   change_all_dtypes,
    change_one_dtype,    change_one_dtype, change_linked_sizes, change_linked_sizes,
    change_linked_sizes, change_one_size,  change_one_size,     change_all_ndims,
    change_one_ndim,     redraw_shape,     change_list_lengths, swap_number_and_tensor,
    change_positions,    group_sizes};
constexpr std::array<Mutation, 1> kScalarMutations = {change_scalar};
constexpr std::array<Mutation, 2> kUncheckedMutations = {change_scalar, change_all_dtypes};

constexpr std::array kDTypes = {DType::Bool,    DType::UInt8,   DType::Int8,     DType::Int32,
                                DType::Int64,   DType::Float16, DType::BFloat16, DType::Float32,
                                DType::Float32, DType::Float32, DType::Float64,  DType::Complex64};

/// The effort for one call: earlier calls to compare, mutants to weigh, and mutants to run.
constexpr int kCandidates = 16;
constexpr int kProposals = 120;
constexpr int kRuns = 14;

constexpr int64_t kLargestMutant = 400;
/// A call of this many elements must add twice as much as a tiny one.
constexpr double kCostlyNumel = 400;
/// The most oddities that a call should have, round by round. The last round is for calls that have
/// nothing to shard.
constexpr std::array<size_t, 16> kAllowances = {0, 1, 1, 2, 0, 1, 1, 2, 1, 0, 2, 1, 1, 3, 2, 3};
constexpr double kOutOfTurn = 0.02;

bool is_degenerate(const Call& call) {
  return largest_numel(call) <= 1 || numel(lead_tensor(call)->shape) == 0;
}

bool have_same_ndims(const Call& a, const Call& b) {
  const auto ndim = [](const TensorSpec* tensor) { return tensor->shape.size(); };
  return std::ranges::equal(a.tensors(), b.tensors(), {}, ndim, ndim);
}

struct Candidate {
  Accepted call;
  Description description;
};

class Explorer {
 public:
  Explorer(const Operator& op, const Examples& examples, const Sampling& sampling)
      : op_(op),
        draw_(sampling.seed),
        mutagen_{op.schema(), draw_, {}, kDTypes},
        mutations_(kMutations),
        keeps_ndims_(examples.is_anchor) {
    if (examples.unchecked) {
      mutations_ = kUncheckedMutations;
      mutagen_.dtypes = kFloatTypes;
    }
    if (!sampling.dtypes.empty()) mutagen_.dtypes = sampling.dtypes;
    if (examples.unchecked && !std::ranges::all_of(mutagen_.dtypes, is_float)) {
      mutations_ = kScalarMutations;
    }
    std::vector<Accepted> starts = find_starts(op, examples, sampling.dtypes, draw_);
    mutagen_.known = known_values(op, starts);
    for (Accepted& start : starts) admit(std::move(start));
    start_count_ = pool_.size();
  }

  std::vector<Call> choose(int count) {
    std::vector<Call> calls;
    // An operator may have fewer distinct calls than were asked for.
    for (int round = 0; round < 2 * count && std::ssize(calls) < count && !pool_.empty(); ++round) {
      turn_ = round % kAllowances.size();
      const size_t start = best_start();
      const Candidate& best = pool_[round == 0 ? start : climb(start)];
      coverage_.cover(best.description.features);
      if (chosen_.insert(to_string(best.call.settled)).second) calls.push_back(best.call.settled);
    }
    return calls;
  }

 private:
  size_t admit(Accepted call) {
    Description description = describe(op_.schema(), call.open);
    coverage_.note_accepted(description.features);
    fewest_unusual_ = std::min(fewest_unusual_, description.unusual_arguments);
    inherent_ &= description.oddities;
    pool_.push_back({std::move(call), std::move(description)});
    return pool_.size() - 1;
  }

  double merit(const Call& call, const Description& description) const {
    const size_t oddities = (description.oddities & ~inherent_).count() +
                            ((description.unusual_arguments - fewest_unusual_) / 2);
    const size_t excess = std::max(oddities, kAllowances[turn_]) - kAllowances[turn_] +
                          (is_degenerate(call) == (turn_ + 1 == kAllowances.size()) ? 0 : 2);
    const double cost = 1 + (static_cast<double>(largest_numel(call)) / kCostlyNumel);
    return std::pow(kOutOfTurn, excess) * coverage_.gain(description.features) / cost;
  }

  double merit(size_t candidate) const {
    return merit(pool_[candidate].call.open, pool_[candidate].description);
  }

  /// Half of the candidates are examples, which hold combinations that no one mutation reaches.
  size_t best_start() {
    size_t best = 0;
    double most = -1;
    for (int i = 0; i < kCandidates; ++i) {
      const size_t candidate = draw_.below(i % 2 == 0 ? start_count_ : pool_.size());
      const double worth = merit(candidate);
      if (worth <= most) continue;
      best = candidate;
      most = worth;
    }
    return best;
  }

  std::optional<Call> propose(const Call& parent) {
    Call mutant = parent;
    draw_.pick(mutations_)(mutant, mutagen_);
    if (draw_.one_in(4)) draw_.pick(mutations_)(mutant, mutagen_);
    if (mutant == parent || mutant.tensors().empty()) return std::nullopt;
    if (keeps_ndims_ && !have_same_ndims(parent, mutant)) return std::nullopt;
    if (largest_numel(mutant) > std::max(kLargestMutant, largest_numel(parent)))
      return std::nullopt;
    if (!is_safe_change(parent, mutant) || !refit_values(mutant)) return std::nullopt;
    return mutant;
  }

  size_t climb(size_t current) {
    // A call that has been chosen is worth nothing a second time.
    double most = chosen_.contains(to_string(pool_[current].call.settled)) ? 0 : merit(current);
    for (int proposals = 0, runs = 0; proposals < kProposals && runs < kRuns; ++proposals) {
      std::optional<Call> mutant = propose(pool_[current].call.open);
      if (!mutant) continue;
      const Description description = describe(op_.schema(), *mutant);
      if (merit(*mutant, description) <= most) continue;
      ++runs;
      Expected<Call> settled = settle(op_, *mutant, kLargestResult);
      if (!settled) {
        coverage_.note_rejected(description.features);
        continue;
      }
      current = admit({std::move(*mutant), std::move(*settled)});
      most = merit(current);
    }
    return current;
  }

  const Operator& op_;
  Draw draw_;
  Mutagen mutagen_;
  std::span<const Mutation> mutations_;
  bool keeps_ndims_;
  Coverage coverage_;
  /// The starts, then every accepted mutant.
  std::vector<Candidate> pool_;
  size_t start_count_ = 0;
  std::unordered_set<std::string> chosen_;
  /// What every accepted call has, as a matrix product has operands of other sizes.
  Oddities inherent_ = Oddities().set();
  int fewest_unusual_ = INT_MAX;
  size_t turn_ = 0;
};

}  // namespace

std::vector<Call> explore(const Operator& op, const Examples& examples, const Sampling& sampling) {
  std::vector<Call> calls = Explorer(op, examples, sampling).choose(sampling.count);
  if (calls.empty()) return calls;
  std::vector<Call> aimed =
      examples.unchecked ? std::vector<Call>() : past_size_constants(op, calls[0]);
  if (examples.is_anchor) aimed.insert(aimed.begin(), examples.declared.at(0));
  // They take every other place, so that any number of the first calls has both sorts.
  size_t place = 1;
  for (Call& call : aimed) {
    if (std::ranges::count(calls, call) > 0) continue;
    calls.insert(calls.begin() + static_cast<std::ptrdiff_t>(std::min(place, calls.size())),
                 std::move(call));
    place += 2;
  }
  calls.resize(std::min<size_t>(calls.size(), sampling.count));
  return calls;
}

}  // namespace shardcheck
