#include "calls/explore.h"

#include <algorithm>
#include <array>
#include <climits>

#include "base/log.h"
#include "calls/size_constants.h"
#include "search/campaign.h"
#include "search/ordinary.h"
#include "search/probe.h"
#include "search/roles.h"
#include "search/traits.h"

namespace shardcheck {
namespace {

/// As often as each should be tried.
constexpr std::array kDTypes = {DType::Bool,    DType::UInt8,   DType::Int8,     DType::Int32,
                                DType::Int64,   DType::Float16, DType::BFloat16, DType::Float32,
                                DType::Float32, DType::Float32, DType::Float64,  DType::Complex64};

/// The effort for one call: earlier calls to compare, variants to weigh, and variants to run.
constexpr int kStartsToCompare = 16;
constexpr int kVariants = 60;
constexpr int kRuns = 14;

/// An operator may have fewer distinct calls than were asked for.
constexpr int64_t kRoundsPerCall = 3;
/// Most variants differ in one thing, since the kernel must accept all that differs.
constexpr double kChanceOfASecondMove = 0.2;

/// A call of this many elements must add twice as much as a tiny one.
constexpr double kCostlyNumel = 400;
/// The most oddities that a call should have, round by round: mostly one or two, and now and then
/// none or three. The last round is for calls that have nothing to shard.
constexpr std::array<size_t, 16> kAllowances = {0, 1, 1, 2, 0, 1, 1, 2, 1, 0, 2, 1, 1, 3, 2, 3};
/// Each oddity past the allowance leaves a call this share of its merit.
constexpr double kMeritPerExtraOddity = 0.02;

bool have_same_ndims(const Call& a, const Call& b) {
  const auto ndim = [](const TensorSpec* tensor) { return tensor->shape.size(); };
  return std::ranges::equal(a.tensors(), b.tensors(), {}, ndim, ndim);
}

/// A kernel for floats may accept integers too, and then truncates what nobody meant it to.
bool keeps_floats_and_ranges(const Call& example, const Call& variant) {
  const auto before = example.tensors();
  const auto after = variant.tensors();
  const auto keeps_range = [](const TensorSpec* a, const TensorSpec* b) {
    return !a->range || a->range == b->range;
  };
  return keeps_floats(example, variant) &&
         (before.size() != after.size() || std::ranges::equal(before, after, keeps_range));
}

/// What a variant must have in common with the call that it comes from. It may be null.
using Likeness = bool (*)(const Call&, const Call&);

Likeness likeness_for(const Examples& examples, const Sampling& sampling) {
  if (examples.is_anchor) return have_same_ndims;
  return !examples.declared.empty() && sampling.dtypes.empty() ? keeps_floats_and_ranges : nullptr;
}

/// A call, and what its merit depends on.
struct Weighed {
  Accepted call;
  Features features;
  Oddities oddities;
};

class Explorer {
 public:
  Explorer(const Operator& op, std::vector<Accepted> starts, Variation variation, Likeness is_alike)
      : op_(op),
        variation_(std::move(variation)),
        is_alike_(is_alike),
        vocabulary_(op, variation_.known, kCoverage),
        start_count_(starts.size()) {
    for (Accepted& start : starts) admit(weigh(std::move(start)));
  }

  std::vector<Call> choose(int count) {
    campaign_.run(kRoundsPerCall * count, [&] { return next(); }, {.passes = count});
    return std::move(chosen_);
  }

 private:
  /// The first is an example as it stands.
  Case next() {
    turn_ = rounds_ % kAllowances.size();
    const size_t start = best_start();
    const Weighed& best = pool_[rounds_++ == 0 ? start : climb_from(start)];
    coverage_.cover(best.features);
    return {best.call.settled};
  }

  Weighed weigh(Accepted call) const {
    const Traits traits = vocabulary_.of_call(call.open, Mesh());
    return {std::move(call), vocabulary_.features(traits), vocabulary_.oddities(traits)};
  }

  void admit(Weighed call) {
    coverage_.note_accepted(call.features);
    inherent_.arguments = std::min(inherent_.arguments, call.oddities.arguments);
    inherent_.kinds &= call.oddities.kinds;
    pool_.push_back(std::move(call));
  }

  double merit(const Weighed& weighed) const {
    const Call& call = weighed.call.open;
    const bool is_degenerate =
        largest_numel(call) <= 1 || numel(lead_tensor(op_.schema(), call)->shape) == 0;
    // Two unusual arguments are as odd as one other oddity, and a degenerate call as two.
    const size_t oddities = (weighed.oddities.kinds & ~inherent_.kinds).count() +
                            (std::max(weighed.oddities.arguments - inherent_.arguments, 0) / 2);
    const size_t excess = std::max(oddities, kAllowances[turn_]) - kAllowances[turn_] +
                          (is_degenerate == (turn_ + 1 == kAllowances.size()) ? 0 : 2);
    const double cost = 1 + (static_cast<double>(largest_numel(call)) / kCostlyNumel);
    return std::pow(kMeritPerExtraOddity, excess) * coverage_.gain(weighed.features) / cost;
  }

  /// Half of those compared are examples, which hold combinations that no one move reaches.
  size_t best_start() {
    std::pair<double, size_t> best;
    for (int i = 0; i < kStartsToCompare; ++i) {
      const size_t start = variation_.draw.below(i % 2 == 0 ? start_count_ : pool_.size());
      best = std::max(best, {merit(pool_[start]), start});
    }
    return best.second;
  }

  size_t climb_from(size_t start) {
    const size_t known = pool_.size();
    Weighed last;
    const auto merit_of = [&](const Case& variant) {
      if (is_alike_ != nullptr && !is_alike_(pool_[start].call.open, variant.call)) return 0.0;
      return merit(last = weigh({variant.call}));
    };
    const auto accepts = [&](const Case& variant) {
      Expected<Call> settled = settle(op_, variant.call, kLargestResult);
      if (!settled) coverage_.note_rejected(last.features);
      if (!settled || campaign_.has_asked({*settled})) return false;
      admit({{variant.call, std::move(*settled)}, last.features, last.oddities});
      return true;
    };
    // A call that has been chosen is worth nothing a second time.
    const double own = campaign_.has_asked({pool_[start].call.settled}) ? 0 : merit(pool_[start]);
    climb({pool_[start].call.open}, own, variation_, {merit_of, accepts, kVariants, kRuns});
    return pool_.size() > known ? pool_.size() - 1 : start;
  }

  const Operator& op_;
  Variation variation_;
  Likeness is_alike_;
  Vocabulary vocabulary_;
  Coverage coverage_{Coverage::Of::Pairs};
  /// The starts, then every accepted variant.
  std::vector<Weighed> pool_;
  size_t start_count_;
  /// What every accepted call has, as a matrix product has operands of other sizes.
  Oddities inherent_{~decltype(Oddities::kinds)(), INT_MAX};
  size_t rounds_ = 0;
  size_t turn_ = 0;
  std::vector<Call> chosen_;
  Campaign campaign_{[this](const Case& best) {
    chosen_.push_back(best.call);
    return Campaign::Reply::Passed;
  }};
};

Variation variation_for(const Operator& op, const Examples& examples, const Sampling& sampling,
                        Draw& draw) {
  Variation variation{
      .schema = op.schema(), .draw = draw, .dtypes = kDTypes, .persistence = kChanceOfASecondMove};
  if (examples.unchecked) {
    variation.checks = Checks::Nothing;
    variation.dtypes = kFloatTypes;
  }
  if (!sampling.dtypes.empty()) variation.dtypes = sampling.dtypes;
  // Backward kernels never meet integers, and some would divide by zero.
  if (examples.unchecked && !std::ranges::all_of(variation.dtypes, is_float))
    variation.aspects = kScalars;
  return variation;
}

}  // namespace

std::vector<Call> explore(const Operator& op, const Examples& examples, const Sampling& sampling) {
  Draw draw(sampling.seed);
  std::vector<Accepted> starts = find_starts(op, examples, sampling.dtypes, draw);
  log_debug("{}: {} examples give {} calls to start from", op.name(),
            examples.declared.size() + examples.observed.size(), starts.size());
  if (starts.empty() || sampling.count == 0) return {};
  Variation variation = variation_for(op, examples, sampling, draw);
  variation.known = known_values(op, starts);
  std::vector<Call> calls =
      Explorer(op, std::move(starts), std::move(variation), likeness_for(examples, sampling))
          .choose(sampling.count);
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
