#pragma once

#include <optional>
#include <vector>

#include "search/traits.h"

namespace shardcheck {

/// Traits that `and` joins, by their positions in a vocabulary.
using Guard = std::vector<size_t>;

Traits as_traits(const Guard& guard, const Vocabulary& vocabulary);

/// Which cases have each trait. A set of cases is a `Bits` with one bit for each row.
class TraitTable {
 public:
  /// The vocabulary must outlive it.
  explicit TraitTable(const Vocabulary& vocabulary)
      : vocabulary_(vocabulary), columns_(vocabulary.size()) {}

  void add_row(const Traits& traits);

  /// Those of `rows` that satisfy the guard.
  Bits select(const Guard& guard, Bits rows) const;
  /// The traits that all of `rows` have.
  Traits shared_by(const Bits& rows) const;
  double cost_of(const Guard& guard) const;

  /// A cheap guard that admits many `wanted` rows and no `bad` one. Where that leaves a choice, it
  /// admits more `good` rows.
  std::optional<Guard> separate(const Bits& wanted, const Bits& good, const Bits& bad) const;

  /// How much of an explanation is wanted where the rows are noisy, or no guard separates them.
  struct Detail {
    size_t most_traits = 0;
    /// In nats. A trait that tells less is taken for chance.
    double least_gain = 0;
  };

  /// Those of `among` that best tell the `wanted` rows from the `bad` ones, the most telling first.
  Guard explain(Bits wanted, Bits bad, const Traits& among, const Detail& detail) const;

 private:
  const Vocabulary& vocabulary_;
  std::vector<Bits> columns_;
};

}  // namespace shardcheck
