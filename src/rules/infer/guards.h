#pragma once

#include <optional>
#include <vector>

#include "rules/infer/atoms.h"
#include "rules/infer/bits.h"
#include "rules/language/scope.h"

namespace shardcheck::rules {

/// Positions among a table's atoms.
using Guard = std::vector<size_t>;

/// Which atoms hold on each row. A row is a call, and in a table `on_dims` a value of `d` too.
class AtomTable {
 public:
  /// The atoms must outlive it.
  AtomTable(const std::vector<Atom>& atoms, bool on_dims);

  /// Adds a row for each `d` in [first, last).
  void add_rows(const Scope& scope, int first, int last);

  /// Those of `rows` that satisfy the guard.
  Bits select(const Guard& guard, Bits rows) const;
  double cost_of(const Guard& guard) const;
  std::vector<Expr> conditions(const Guard& guard) const;

  /// A cheap guard that admits many `wanted` rows and no `bad` one. Where that leaves a choice, it
  /// admits more `good` rows.
  std::optional<Guard> find_guard(const Bits& wanted, const Bits& good, const Bits& bad) const;

 private:
  class Search;

  struct Column {
    const Atom* atom;
    Bits rows;
  };

  std::vector<Column> columns_;
};

}  // namespace shardcheck::rules
