#include "engine/trial/trials.h"

#include <algorithm>

#include "engine/trial/regimes.h"
#include "mesh/decompose.h"

namespace shardcheck {
namespace {

/// An operator such as `acosh` is finite in one regime of sixteen, or fewer with several inputs.
constexpr int64_t kAttemptsPerTrial = 64;
constexpr int64_t kAttemptsForFirstTrial = 192;
/// It has no factor in common with the number of regimes, so it meets each in turn.
constexpr int64_t kTrialsPerLopsided = 13;
/// By then a kernel whose shapes follow its integers has shown that, on small ones.
constexpr int64_t kAttemptsWithSmallShares = 5;

bool could_be_norms(const Tensor& tensor) {
  return is_finite(tensor) &&
         std::ranges::all_of(tensor.data<double>(), [](double value) { return value >= 0; });
}

}  // namespace

TrialSource::TrialSource(PinnedCall& pinned, uint64_t seed, int wanted)
    : pinned_(pinned),
      domain_(pinned.call()),
      seed_(seed),
      attempt_limit_(kAttemptsForFirstTrial + kAttemptsPerTrial * wanted) {}

bool TrialSource::next(Trial& trial) {
  trial.discarded_before = {};
  while (attempts_ < (given_ == 0 ? kAttemptsForFirstTrial : attempt_limit_)) {
    const std::optional<SetAside> discarded = attempt(trial);
    ++attempts_;
    if (discarded) {
      ++trial.discarded_before[*discarded];
      continue;
    }
    trial.is_lopsided = ++given_ % kTrialsPerLopsided == 0;
    trial.has_values = std::ranges::any_of(trial.expected,
                                           [](const Tensor& result) { return result.numel() > 0; });
    for (Split& split : trial.splits) split.is_drawn = false;
    return true;
  }
  return false;
}

std::optional<SetAside> TrialSource::attempt(Trial& trial) {
  const auto discard = [&](SetAside reason, std::string_view message = "") {
    if (obstacle_.empty()) obstacle_ = why_set_aside(reason, message);
    return reason;
  };
  trial.seed = derive_seed(seed_, attempts_);
  trial.is_aimed = is_aimed(attempts_);
  Random random(trial.seed);
  if (!pinned_.op().draw_values(attempts_, random, trial.inputs)) {
    draw_inputs(domain_, attempts_, random, trial.inputs);
  }
  if (const Status status = pinned_.run(trial.inputs, trial.expected); !status) {
    return discard(SetAside::FullCallFails, status.error());
  }
  if (!sample_) {
    sample_ = trial.expected;
    obstacle_.clear();
    domain_.aim_at(pinned_.trace(trial.inputs, trial.expected));
    if (domain_.avoid_undefined_casts(pinned_.call(), *sample_)) return attempt(trial);
  }
  if (!std::ranges::equal(trial.expected, *sample_, {}, &Tensor::shape, &Tensor::shape)) {
    domain_.keep_integers_small();
  }
  if (trial.expected.size() != sample_->size()) {
    return discard(SetAside::FullCallFails, "the number of results varies");
  }
  if (!pinned_.are_finite(trial.expected)) {
    return discard(SetAside::NotFinite);
  }
  for (size_t input = 0; input < trial.inputs.size(); ++input) {
    if (!domain_.is_defined(input, trial.inputs[input])) {
      return discard(SetAside::Undefined);
    }
  }
  return std::nullopt;
}

int TrialSource::split_id(size_t input, const Layout& layout) {
  const auto found = std::ranges::find_if(
      keys_, [&](const SplitKey& key) { return key.input == input && key.layout == layout; });
  if (found != keys_.end()) return static_cast<int>(found - keys_.begin());
  uint64_t seed = input;
  for (const Placement& placement : layout) {
    seed =
        derive_seed(seed, placement.is_partial() ? static_cast<int>(placement.reduction) + 1 : 0);
  }
  keys_.push_back({input, layout, seed});
  return static_cast<int>(keys_.size()) - 1;
}

const Split& TrialSource::split(Trial& trial, int id) {
  if (trial.splits.size() < keys_.size()) trial.splits.resize(keys_.size());
  Split& split = trial.splits[id];
  if (split.is_drawn) return split;
  split.is_drawn = true;
  split.locals.clear();

  const auto& [input, layout, seed] = keys_[id];
  const Tensor& whole = trial.inputs[input];
  if (has_reduction(layout, Reduction::Norm) && !could_be_norms(whole)) return split;
  const Mesh& mesh = pinned_.mesh();
  Random random(trial.seed ^ seed);
  ShareLimits limits = domain_.share_limits(input);
  limits.are_close = trial.is_aimed || random.one_in(4);
  if (attempts_ <= kAttemptsWithSmallShares && limits.reach > INT16_MAX) limits.reach = kSmallReach;
  if (trial.is_lopsided) limits.holder = trial.seed;
  decompose(whole, layout, mesh, limits, random, shares_);
  split.is_telling = shares_.size() == 1 || whole.numel() == 0 ||
                     std::ranges::adjacent_find(shares_, std::not_equal_to()) != shares_.end();
  for (int rank = 0; rank < mesh.ranks(); ++rank) {
    split.locals.push_back(local_of(shares_, layout, mesh, rank));
  }
  return split;
}

}  // namespace shardcheck
