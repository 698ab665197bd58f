#include "search/explain.h"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace shardcheck {
namespace {

constexpr size_t kMostTraits = 6;
constexpr size_t kBeamWidth = 4;
/// A guard must admit this share more rows for each unit of cost. It keeps guards from fitting
/// noise.
constexpr double kPriceOfCost = 0.08;
constexpr double kWorthOfGoodRow = 0.05;

/// The rows of one word that a partial guard still admits.
struct Word {
  size_t index;
  uint64_t wanted;
  uint64_t bad;
};

double precision(int hits, int misses) { return hits / static_cast<double>(hits + misses); }

/// That of Quinlan's FOIL, for a guard that admits so many wanted and bad rows.
double information_gain(int hits, int misses, double precision_before) {
  return hits * std::log(precision(hits, misses) / precision_before);
}

}  // namespace

/// A beam search that adds the traits with the most information gain until no bad row is left.
class TraitTable::BeamSearch {
 public:
  BeamSearch(const TraitTable& table, const Bits& wanted, const Bits& good, const Bits& bad)
      : table_(table), wanted_(wanted), good_(good), bad_(bad) {}

  std::optional<Guard> run() {
    if (bad_.count() == 0) return Guard{};
    precision_ = precision(wanted_.count(), bad_.count());
    std::vector<Step> beam = {{}};
    for (size_t length = 0; length < kMostTraits && !beam.empty(); ++length) {
      std::vector<Step> next;
      for (const Step& step : beam) extend(step.guard, next);
      beam = std::move(next);
    }
    // A trait that was chosen early may be needless or too strict beside the later ones.
    for (double before = 0; best_ && before < best_worth_;) {
      before = best_worth_;
      const Guard guard = *best_;
      for (size_t i = 0; i < guard.size(); ++i) {
        Guard shorter = guard;
        shorter.erase(shorter.begin() + static_cast<std::ptrdiff_t>(i));
        std::vector<Step> ignored;
        table_.select(shorter, bad_).count() == 0 ? offer(shorter) : extend(shorter, ignored);
      }
    }
    if (best_) std::ranges::sort(*best_);
    return best_;
  }

 private:
  struct Step {
    Guard guard;
    double gain = 0;
    double cost = 0;
  };

  static double worth(double wanted, double good, double cost) {
    return (wanted + kWorthOfGoodRow * good) / (1 + kPriceOfCost * cost);
  }

  void offer(const Guard& guard) {
    const double value = worth(table_.select(guard, wanted_).count(),
                               table_.select(guard, good_).count(), table_.cost_of(guard));
    if (value <= best_worth_) return;
    best_ = guard;
    best_worth_ = value;
  }

  /// Offers each guard that one more trait completes, and puts the best of the others into `beam`.
  void extend(const Guard& guard, std::vector<Step>& beam) {
    const Bits wanted = table_.select(guard, wanted_);
    const Bits bad = table_.select(guard, bad_);
    std::vector<Word> words;
    for (size_t i = 0; i < wanted.words().size(); ++i) {
      const Word word{i, wanted.words()[i], bad.words()[i]};
      if ((word.wanted | word.bad) != 0) words.push_back(word);
    }
    const int bad_before = bad.count();
    const double spare = table_.select(guard, good_).count() - wanted.count();
    const double cost_before = table_.cost_of(guard);
    Guard longer = guard;
    longer.push_back(0);
    for (size_t trait = 0; trait < table_.columns_.size(); ++trait) {
      const uint64_t* rows = table_.columns_[trait].words().data();
      const double cost = cost_before + table_.vocabulary_[trait].cost;
      const int hits = count(words, &Word::wanted, rows);
      if (hits == 0 || worth(hits, hits + spare, cost) <= best_worth_) continue;
      const int misses = count(words, &Word::bad, rows);
      if (misses == bad_before) continue;
      longer.back() = trait;
      const double gain = information_gain(hits, misses, precision_);
      misses == 0 ? offer(longer) : admit(longer, gain, cost, beam);
    }
  }

  static int count(const std::vector<Word>& words, uint64_t Word::* side, const uint64_t* rows) {
    int total = 0;
    for (const Word& word : words) {
      if (const uint64_t both = word.*side & rows[word.index]) total += std::popcount(both);
    }
    return total;
  }

  static void admit(const Guard& guard, double gain, double cost, std::vector<Step>& beam) {
    // Guards with the same gain admit the same rows, as a rule, and one of them is enough.
    const auto place =
        std::ranges::find_if(beam, [&](const Step& step) { return step.gain <= gain; });
    if (place != beam.end() && place->gain == gain) {
      if (cost < place->cost) *place = {guard, gain, cost};
    } else if (place - beam.begin() < kBeamWidth) {
      beam.insert(place, {guard, gain, cost});
      if (beam.size() > kBeamWidth) beam.pop_back();
    }
  }

  const TraitTable& table_;
  const Bits& wanted_;
  const Bits& good_;
  const Bits& bad_;
  double precision_ = 0;
  std::optional<Guard> best_;
  double best_worth_ = 0;
};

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

std::optional<Guard> TraitTable::separate(const Bits& wanted, const Bits& good,
                                          const Bits& bad) const {
  if (wanted.count() == 0) return std::nullopt;
  return BeamSearch(*this, wanted, good, bad).run();
}

Guard TraitTable::explain(Bits wanted, Bits bad, const Traits& among, const Detail& detail) const {
  Guard guard;
  while (guard.size() < detail.most_traits) {
    const double before = precision(wanted.count(), bad.count());
    std::optional<size_t> best;
    double most = detail.least_gain;
    among.for_each([&](size_t trait) {
      const int hits = (wanted & columns_[trait]).count();
      if (hits == 0) return;
      const double gain = information_gain(hits, (bad & columns_[trait]).count(), before);
      const bool is_cheaper = best && vocabulary_[trait].cost < vocabulary_[*best].cost;
      if (gain > most || (gain == most && is_cheaper))
        std::tie(best, most) = std::pair(trait, gain);
    });
    if (!best) break;
    guard.push_back(*best);
    wanted = std::move(wanted) & columns_[*best];
    bad = std::move(bad) & columns_[*best];
  }
  return guard;
}

}  // namespace shardcheck
