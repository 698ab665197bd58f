#include "language/table.h"

#include <algorithm>
#include <bit>

#include "base/choices.h"

namespace shardcheck::rules {
namespace {

/// R, then each kind of Partial, then each dimension.
constexpr char kWhole = 0;
constexpr char kFirstPartial = 1;
constexpr char kFirstShard = 8;
constexpr char kReadMark = 32;

char letter_of(const Placement& placement) {
  if (placement.is_replicate()) return kWhole;
  return static_cast<char>(placement.is_shard()
                               ? kFirstShard + placement.dim
                               : kFirstPartial + static_cast<int>(placement.reduction));
}

Layout layout_of(int letter) {
  if (letter == kWhole) return {Placement::replicate()};
  if (letter >= kFirstShard) return {Placement::shard(letter - kFirstShard)};
  return {Placement::partial(static_cast<Reduction>(letter - kFirstPartial))};
}

constexpr uint32_t bit_of(Reduction kind) { return 1U << (kFirstPartial + static_cast<int>(kind)); }

constexpr uint32_t kWholeBit = 1U << kWhole;
constexpr uint32_t kImpliedBits =
    bit_of(Reduction::Avg) | bit_of(Reduction::Min) | bit_of(Reduction::Max);

bool can_be_whole(uint32_t placements) { return (placements & kWholeBit) != 0; }
char unmarked(char letter) { return static_cast<char>(letter & ~kReadMark); }
/// True of the letters of a rewrite's name too, so a rule with one is never the second of two.
bool cuts(char letter) { return unmarked(letter) >= kFirstShard; }

/// Whether the first rule rests on the values of an input that the second makes a Partial.
bool reads_shares(std::string_view reader, std::string_view splitter) {
  return !std::ranges::equal(reader, splitter, [](char a, char b) {
    return (a & kReadMark) == 0 || unmarked(b) == kWhole || cuts(b);
  });
}

}  // namespace

RuleTable::RuleTable(size_t inputs, size_t outputs)
    : whole_(inputs, kWhole), rows_{{whole_, Outputs(outputs, kWholeBit)}} {}

RuleTable::Row RuleTable::row_of(const Rule& rule) {
  Row row;
  for (const Layout& layout : rule.inputs) row.first += letter_of(layout[0]);
  row.first += rule.rewrite;
  row.second.reserve(rule.outputs.size());
  for (const auto& layout : rule.outputs) row.second.push_back(1U << letter_of(layout.value()[0]));
  return row;
}

void RuleTable::add(const Rule& rule, const std::vector<bool>& read) {
  Row row = row_of(rule);
  for (size_t input = 0; input < read.size(); ++input)
    row.first[input] |= read[input] ? kReadMark : 0;
  add(row);
}

bool RuleTable::add(const Row& row) {
  auto [place, grew] = rows_.insert(row);
  for (size_t output = 0; output < row.second.size(); ++output) {
    grew |= (row.second[output] & ~place->second[output]) != 0;
    place->second[output] |= row.second[output];
  }
  return grew;
}

bool RuleTable::implies(const Rule& rule) const {
  const auto [inputs, outputs] = row_of(rule);
  const auto found = rows_.find(inputs);
  return found != rows_.end() &&
         std::ranges::equal(outputs, found->second, [](uint32_t wanted, uint32_t taken) {
           return (wanted & (can_be_whole(taken) ? taken | kImpliedBits : taken)) != 0;
         });
}

std::optional<RuleTable::Row> RuleTable::combined(const Row& first, const Row& second) {
  const auto are_apart = [](char a, char b) {
    return unmarked(a) == kWhole || unmarked(b) == kWhole;
  };
  if (!std::ranges::equal(first.first, second.first, are_apart)) return std::nullopt;
  Row both = first;
  std::ranges::transform(first.first, second.first, both.first.begin(), std::bit_or<>());
  const bool first_yields = !reads_shares(first.first, second.first);
  const bool second_yields = !reads_shares(second.first, first.first);
  std::ranges::transform(first.second, second.second, both.second.begin(),
                         [&](uint32_t a, uint32_t b) {
                           return (first_yields && can_be_whole(a) ? b : 0) |
                                  (second_yields && can_be_whole(b) ? a : 0);
                         });
  return std::ranges::count(both.second, 0) == 0 ? std::optional(std::move(both)) : std::nullopt;
}

int64_t RuleTable::combine() {
  // Sorted, so that the limit cuts the same rows everywhere.
  std::vector<Row> waiting(rows_.begin(), rows_.end());
  std::ranges::sort(waiting);
  std::vector<Row> seconds = waiting;
  std::erase_if(seconds, [](const Row& row) { return std::ranges::any_of(row.first, cuts); });
  // Most rows have no output that is R, and combine only with the few that have one.
  const auto has_whole = [](const Row& row) {
    return std::ranges::any_of(row.second, can_be_whole);
  };
  const auto others = std::ranges::stable_partition(seconds, has_whole).begin();
  const size_t limit = rows_.size() + kDefaultBudget;
  for (size_t next = 0; next < waiting.size(); ++next) {
    if (rows_.size() >= limit) return static_cast<int64_t>(waiting.size() - next);
    const Row first = std::move(waiting[next]);
    for (const Row& second :
         std::span(seconds.begin(), has_whole(first) ? seconds.end() : others)) {
      if (auto both = combined(first, second); both && add(*both)) waiting.push_back(*both);
    }
  }
  return 0;
}

/// Two rows of one rule each that combine to `row`, of which the second has these inputs.
std::optional<std::pair<RuleTable::Row, RuleTable::Row>> RuleTable::split(
    const Row& row, const Inputs& second) const {
  Row a = row;
  Row b = {second, Outputs(row.second.size(), kWholeBit)};
  std::ranges::transform(row.first, second, a.first.begin(), std::bit_xor<>());
  const auto of_a = rows_.find(a.first);
  const auto of_b = rows_.find(b.first);
  if (of_a == rows_.end() || of_b == rows_.end()) return std::nullopt;
  for (size_t output = 0; output < row.second.size(); ++output) {
    const uint32_t wanted = row.second[output];
    const uint32_t in_a = of_a->second[output];
    const uint32_t in_b = of_b->second[output];
    if (can_be_whole(in_a) && (in_b & wanted) != 0) {
      std::swap(a.second[output], b.second[output]);
    } else if (!can_be_whole(in_b) || (in_a & wanted) == 0) {
      return std::nullopt;
    }
    // What an output takes with every input R is a rule of its own for each output.
    if (second == whole_ && a != row) break;
  }
  if (a == row || b == row) return std::nullopt;
  return std::pair(std::move(a), std::move(b));
}

void RuleTable::add_factors(const Row& row, std::vector<Rule>& factors) const {
  // The second factor has no Partial input, one of them, or all.
  std::vector<Inputs> seconds = {whole_};
  Inputs partials = whole_;
  for (size_t input = 0; input < whole_.size(); ++input) {
    if (row.first[input] == kWhole || cuts(row.first[input])) continue;
    seconds.emplace_back(whole_)[input] = partials[input] = row.first[input];
  }
  seconds.push_back(partials);
  const bool rewrites = row.first.size() > whole_.size();
  for (const Inputs& second : rewrites ? std::span<Inputs>() : seconds) {
    if (const auto parts = split(row, second)) {
      add_factors(parts->first, factors);
      return add_factors(parts->second, factors);
    }
  }
  add_rules(row, factors);
}

std::vector<Rule> RuleTable::factors(const Rule& rule) const {
  std::vector<Rule> factors;
  add_factors(row_of(rule), factors);
  return factors;
}

int64_t RuleTable::add_rules(const Row& row, std::vector<Rule>& rules) const {
  Rule rule{.rewrite = row.first.substr(whole_.size())};
  for (size_t input = 0; input < whole_.size(); ++input)
    rule.inputs.push_back(layout_of(row.first[input]));
  std::vector<std::vector<Layout>> options;
  for (uint32_t placements : row.second) {
    std::vector<Layout>& layouts = options.emplace_back();
    if (can_be_whole(placements)) placements &= ~kImpliedBits;
    for (; placements != 0; placements &= placements - 1)
      layouts.push_back(layout_of(std::countr_zero(placements)));
  }
  const size_t limit = rules.size() + kRulesPerCandidate;
  return for_each_choice(options, [&](const std::vector<Layout>& outputs) {
    if (rules.size() == limit) return false;
    rules.emplace_back(rule).outputs.assign(outputs.begin(), outputs.end());
    return true;
  });
}

Listing RuleTable::list() const {
  RuleTable plain(whole_.size(), rows_.at(whole_).size());
  for (Row row : rows_) {
    std::ranges::transform(std::span(row.first).first(whole_.size()), row.first.begin(), unmarked);
    plain.add(row);
  }
  Listing listing;
  for (const auto& row : plain.rows_) listing.skipped += add_rules(row, listing.rules);
  std::ranges::sort(listing.rules, listed_before);
  return listing;
}

}  // namespace shardcheck::rules
