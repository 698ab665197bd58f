#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/set_aside.h"
#include "engine/trial/domain.h"
#include "engine/trial/pinned_call.h"

namespace shardcheck {

/// One input under one layout.
struct Split {
  bool is_drawn = false;
  /// By rank. Empty if the full value has no split of this kind.
  Tensors locals;
  /// False if its Partial shares are mere replicas, so that a trial could not tell it from R.
  bool is_telling = true;
};

/// One set of full inputs, with what all the rules that are tried on it share.
struct Trial {
  uint64_t seed = 0;
  Tensors inputs;
  Tensors expected;
  bool has_values = false;
  /// One rank holds all of each P(sum), and the others zeros. Shares that are drawn element by
  /// element almost never leave a rank with nothing.
  bool is_lopsided = false;
  /// Its values lie on one landmark, or on a few.
  bool is_aimed = false;
  /// The attempts that were discarded since the trial before.
  SetAsideCounts discarded_before;
  /// By `TrialSource::split_id`, drawn when first asked for.
  std::vector<Split> splits;
};

/// The trials of one pinned call. Each depends on the seed and its own number alone, never on which
/// rules are tried beside it.
class TrialSource {
 public:
  /// Gives up after a number of attempts that is enough for `wanted` trials on a narrow domain.
  TrialSource(PinnedCall& pinned, uint64_t seed, int wanted);

  /// Makes `trial` the next one whose full call runs and has a finite result, if there is one.
  bool next(Trial& trial);

  /// The results of some full call that ran, for their number, shapes and dtypes; null if none did.
  const Tensors* sample() const { return sample_ ? &*sample_ : nullptr; }
  int64_t given() const { return given_; }
  /// Why trials are discarded.
  const std::string& obstacle() const { return obstacle_; }

  int split_id(size_t input, const Layout& layout);
  const Split& split(Trial& trial, int id);

 private:
  struct SplitKey {
    size_t input;
    Layout layout;
    uint64_t seed;
  };

  /// Why the attempt is discarded, if it is.
  std::optional<SetAside> attempt(Trial& trial);

  PinnedCall& pinned_;
  Domain domain_;
  uint64_t seed_;
  int64_t attempt_limit_;
  int64_t attempts_ = 0;
  int64_t given_ = 0;
  std::optional<Tensors> sample_;
  std::string obstacle_;
  std::vector<SplitKey> keys_;
  Tensors shares_;
};

}  // namespace shardcheck
