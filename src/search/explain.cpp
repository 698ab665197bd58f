#include "search/explain.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace shardcheck {
namespace {

constexpr size_t kMostTraits = 6;
constexpr size_t kBeamWidth = 4;
/// A guard must admit this share more rows for each unit of cost. It keeps guards from fitting
/// noise.
constexpr double kPriceOfCost = 0.08;
constexpr double kWorthOfGoodRow = 0.05;

double precision(int hits, int misses) { return hits / static_cast<double>(hits + misses); }

/// That of Quinlan's FOIL, for a guard that admits so many wanted and bad rows.
double information_gain(int hits, int misses, double precision_before) {
  return hits * std::log(precision(hits, misses) / precision_before);
}

double worth(double wanted, double good, double cost) {
  return (wanted + kWorthOfGoodRow * good) / (1 + kPriceOfCost * cost);
}

struct Step {
  Guard guard;
  double gain = 0;
  double cost = 0;
};
/// The steps with the most gain, the best first.
using Beam = std::vector<Step>;

void admit(const Step& step, Beam& beam) {
  // Guards with the same gain admit the same rows, as a rule, and one of them is enough.
  const auto place = std::ranges::lower_bound(beam, step.gain, std::greater(), &Step::gain);
  if (place != beam.end() && place->gain == step.gain) {
    if (step.cost < place->cost) *place = step;
  } else if (place - beam.begin() < kBeamWidth) {
    beam.insert(place, step);
    if (beam.size() > kBeamWidth) beam.pop_back();
  }
}

}  // namespace

Traits as_traits(const Guard& guard, const Vocabulary& vocabulary) {
  Traits traits(vocabulary.size());
  for (const size_t trait : guard) traits.set(trait);
  return traits;
}

void TraitTable::add_row(const Traits& traits) {
  for (size_t trait = 0; trait < columns_.size(); ++trait) columns_[trait].push_back(traits[trait]);
}

Traits TraitTable::shared_by(const Bits& rows) const {
  Traits shared;
  for (const Bits& column : columns_) shared.push_back(column.includes(rows));
  return shared;
}

double TraitTable::cost_of(const Guard& guard) const {
  double cost = 0;
  for (const size_t trait : guard) cost += vocabulary_[trait].cost;
  return cost;
}

Bits TraitTable::select(const Guard& guard, Bits rows) const {
  for (const size_t trait : guard) rows = std::move(rows) & columns_[trait];
  return rows;
}

/// A beam search that adds the traits with the most information gain until no bad row is left.
std::optional<Guard> TraitTable::separate(const Bits& wanted, const Bits& good,
                                          const Bits& bad) const {
  if (wanted.count() == 0) return std::nullopt;
  if (bad.count() == 0) return Guard{};
  const double at_first = precision(wanted.count(), bad.count());
  std::optional<Guard> best;
  double best_worth = 0;
  const auto offer = [&](const Guard& guard) {
    const double value =
        worth(select(guard, wanted).count(), select(guard, good).count(), cost_of(guard));
    if (value <= best_worth) return;
    best = guard;
    best_worth = value;
  };
  // Offers each guard that one more trait completes, and puts the best of the others into `beam`.
  const auto extend = [&](const Guard& guard, Beam& beam) {
    const Bits wanted_left = select(guard, wanted);
    const Bits bad_left = select(guard, bad);
    const int bad_before = bad_left.count();
    if (bad_before == 0) return offer(guard);
    const double spare = select(guard, good).count() - wanted_left.count();
    const double cost_before = cost_of(guard);
    Step longer{guard};
    longer.guard.push_back(0);
    for (size_t trait = 0; trait < columns_.size(); ++trait) {
      longer.cost = cost_before + vocabulary_[trait].cost;
      const int hits = wanted_left.count_among(columns_[trait]);
      if (hits == 0 || worth(hits, hits + spare, longer.cost) <= best_worth) continue;
      const int misses = bad_left.count_among(columns_[trait]);
      if (misses == bad_before) continue;
      longer.guard.back() = trait;
      longer.gain = information_gain(hits, misses, at_first);
      misses == 0 ? offer(longer.guard) : admit(longer, beam);
    }
  };
  Beam beam(1);
  for (size_t length = 0; length < kMostTraits; ++length) {
    for (const Step& step : std::exchange(beam, {})) extend(step.guard, beam);
  }
  // A trait that was chosen early may be needless or too strict beside the later ones.
  for (double before = 0; best && before < best_worth;) {
    before = best_worth;
    const Guard guard(best->begin(), best->end());
    for (size_t i = 0; i < guard.size(); ++i) {
      Guard shorter = guard;
      shorter.erase(shorter.begin() + static_cast<std::ptrdiff_t>(i));
      extend(shorter, beam);
    }
  }
  if (best) std::ranges::sort(*best);
  return best;
}

Guard TraitTable::explain(Bits wanted, Bits bad, const Traits& among, const Detail& detail) const {
  Guard guard;
  while (guard.size() < detail.most_traits) {
    const double before = precision(wanted.count(), bad.count());
    Beam beam;
    among.for_each([&](size_t trait) {
      const int hits = wanted.count_among(columns_[trait]);
      if (hits == 0) return;
      const double gain = information_gain(hits, bad.count_among(columns_[trait]), before);
      if (gain > detail.least_gain) admit({{trait}, gain, vocabulary_[trait].cost}, beam);
    });
    if (beam.empty()) break;
    guard.push_back(beam[0].guard[0]);
    wanted = select(beam[0].guard, std::move(wanted));
    bad = select(beam[0].guard, std::move(bad));
  }
  return guard;
}

}  // namespace shardcheck
