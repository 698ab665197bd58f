#include "rules/infer/learner.h"

#include <algorithm>
#include <map>
#include <queue>

#include "rules/infer/abstraction.h"
#include "rules/infer/merge.h"

namespace shardcheck::rules {
namespace {

constexpr size_t kNewPatternsPerRound = 120;
constexpr size_t kNewRulesPerRound = 16;
/// The least share of the concrete rules that a general one must explain to be worth a line.
constexpr double kLeastShare = 0.008;
/// A guard that rests on fewer rows for each of its traits fits them by luck.
constexpr int kRowsPerTrait = 3;
constexpr int kExamples = 32;
constexpr int kNearMissesPerTrait = 8;

void substitute(Expr& expr, const Expr& value) {
  if (expr.kind == Expr::Kind::Variable) expr = value;
  for (Expr& arg : expr.args) substitute(arg, value);
  if (expr.args.size() == 2 && (expr.name == "+" || expr.name == "-") &&
      expr.args[0].literal.is<int64_t>() && expr.args[1].literal.is<int64_t>()) {
    const int64_t sign = expr.name == "+" ? 1 : -1;
    expr = {.literal =
                expr.args[0].literal.as<int64_t>() + sign * expr.args[1].literal.as<int64_t>()};
  }
}

bool compares_variable(const Expr& condition) {
  return is_operator(condition) && condition.args[0].kind == Expr::Kind::Variable;
}

/// `0 < ndim(self) - 1` as `ndim(self) > 1`.
Expr turned_around(const Expr& comparison, const Schema& schema) {
  static const std::map<std::string, std::string> mirrors = {
      {"<", ">"}, {">", "<"}, {"<=", ">="}, {">=", "<="}, {"==", "=="}};
  const auto mirror = mirrors.find(comparison.name);
  if (mirror == mirrors.end() || !comparison.args[0].literal.is<int64_t>()) return comparison;
  int64_t bound = comparison.args[0].literal.as<int64_t>();
  const Expr* side = &comparison.args[1];
  if (side->name == "-" && side->args.size() == 2 && side->args[1].literal.is<int64_t>()) {
    bound += side->args[1].literal.as<int64_t>();
    side = side->args.data();
  }
  return resolve(
      {.kind = Expr::Kind::Apply, .name = mirror->second, .args = {*side, {.literal = bound}}},
      schema);
}

/// `S(d), S(d - 1) -> P(sum)` reads better as `S(1), S(0) -> P(sum)`, if `d` is never anything
/// else.
void pin_variable(GeneralRule& rule, int d, const Schema& schema) {
  // Only an input says that the dimension exists.
  const bool anchored = std::ranges::any_of(rule.inputs, [](const Item& item) {
    return item.choices[0][0].argument.kind == Expr::Kind::Variable;
  });
  const auto to_literal = [](const Expr& condition) {
    return compares_variable(condition) && condition.args.back().kind == Expr::Kind::Literal;
  };
  const bool fixed = std::ranges::any_of(rule.guard, [&](const Expr& condition) {
    return condition.name == "==" && to_literal(condition);
  });
  if (!fixed && (!anchored || std::ranges::count_if(rule.guard, compares_variable) !=
                                  std::ranges::count_if(rule.guard, to_literal)))
    return;
  std::erase_if(rule.guard, to_literal);

  rule.variables.clear();
  for (Expr& condition : rule.guard) {
    substitute(condition, {.literal = d});
    condition = turned_around(condition, schema);
  }
  for_each_term(rule, [&](Term& term) { substitute(term.argument, {.literal = d}); });
}

/// Of two rules that explain as much, the one with the shorter guard and text wins.
double merit(double gain, const GeneralRule& pattern, size_t traits) {
  constexpr double kPriceOfATrait = 0.1;
  constexpr double kPriceOfALetter = 0.0005;
  // `P(k) -> P(k) for k in sum, avg if self is float` explains twice what one kind does, but only
  // `avg` needs the guard. So a guarded rule's gain is divided by nearly its number of kinds.
  constexpr double kDiscountOfKinds = 0.85;
  // `S(-1)` is for what `d` cannot say.
  constexpr double kPriceOfCountingBack = 0.15;
  const std::string text = to_string(pattern);
  const auto letters = static_cast<double>(text.size());
  if (text.find("(-") != std::string::npos) gain /= 1 + kPriceOfCountingBack;
  const double kinds =
      traits == 0 ? 1 : std::pow(std::max<size_t>(pattern.kinds.size(), 1), kDiscountOfKinds);
  return gain / kinds /
         (1 + (kPriceOfATrait * static_cast<double>(traits)) + (kPriceOfALetter * letters));
}

bool has_wildcard(const GeneralRule& rule) {
  bool found = false;
  for_each_term(rule, [&](const Term& term) {
    found |= term.kind == Term::Kind::Any || term.kind == Term::Kind::AnyKind;
  });
  return found;
}

bool has_ordinary_call(const Pattern& pattern, const Bits& rows) {
  bool found = false;
  rows.for_each([&](size_t row) { found |= pattern.rows->places[row].first->is_ordinary(); });
  return found;
}

/// The mean dimension along which the rule's facts shard an output.
double mean_dim(const Conjecture& conjecture) {
  double sum = 0;
  double count = 0;
  conjecture.rows().for_each([&](size_t row) {
    const ObservedCall& example = *conjecture.pattern->rows->places[row].first;
    for (const uint32_t fact : conjecture.pattern->facts_of(row)) {
      const Rule& rule = example.rules()[fact - example.first_fact()];
      const auto shard = std::ranges::find_if(
          rule.outputs, [](const auto& layout) { return layout && has_shard(*layout); });
      if (shard == rule.outputs.end()) continue;
      sum += (**shard)[0].dim;
      ++count;
    }
  });
  return count == 0 ? kMaxDims : sum / count;
}

/// Shards from the outermost dimension inward, contractions, linearity, order, and last the inputs
/// that are not read. A rule for calls that lack an output follows those for all.
auto place_in_listing(const Conjecture& conjecture) {
  const GeneralRule& rule = conjecture.rule;
  const bool lacks_output = std::ranges::any_of(
      rule.outputs, [](const Item& item) { return item.choices[0][0].kind == Term::Kind::Absent; });
  const bool has_shards = shards(rule);
  const auto first_split = std::ranges::find_if(
      rule.inputs, [](const Item& item) { return !to_string(item).starts_with("R"); });
  return std::tuple(!has_shards, lacks_output, has_shards ? mean_dim(conjecture) : 0,
                    has_wildcard(rule), keeps_order(rule), rule.guard.size(),
                    to_string(rule).find("sum") == std::string::npos,
                    first_split - rule.inputs.begin());
}

/// What the rows' facts are still worth.
double gain(const Pattern& pattern, const Bits& rows, const Worths& open) {
  double sum = 0;
  rows.for_each([&](size_t row) {
    for (const uint32_t fact : pattern.facts_of(row)) sum += open[fact];
  });
  return sum;
}

void explain(const Pattern& pattern, const Bits& rows, Worths& open) {
  rows.for_each([&](size_t row) {
    for (const uint32_t fact : pattern.facts_of(row)) open[fact] = 0;
  });
}

/// How many times the least gain a rule must bring. Long guards are hard to read, and often fit by
/// luck.
double price_of(const Pattern& pattern, const Guard& guard) {
  return std::max(1.0, pattern.table().cost_of(guard) / 2);
}

GeneralRule guarded(const Pattern& pattern, const Guard& guard, const Schema& schema) {
  GeneralRule rule = pattern.rule;
  for (const size_t trait : guard) rule.guard.push_back(pattern.rows->vocabulary[trait].guard);
  std::set<int> dims;
  std::vector<bool> seen(rule.inputs.size());
  pattern.table().select(guard, pattern.good).for_each([&](size_t row) {
    const auto& [example, d] = pattern.rows->places[row];
    dims.insert(d);
    const Site& site = example->site();
    for (size_t i = 0; i < std::min(seen.size(), site.inputs.size()); ++i)
      seen[i] = seen[i] || !site.scope.operand(site.inputs[i].position).value->is<None>();
  });
  // Nothing is claimed of an optional input that no example has: attacks may never make one.
  for (size_t i = 0; i < seen.size(); ++i) {
    if (!seen[i]) rule.inputs[i].choices = {{Term{.kind = Term::Kind::Absent}}};
  }
  if (dims.size() == 1) pin_variable(rule, *dims.begin(), schema);
  return rule;
}

void add_some(const Pattern& pattern, const Bits& rows, int count, std::vector<Case>& calls) {
  // Counting down takes the last row for certain, and that is the latest refutation.
  int left = rows.count();
  const int step = 1 + left / count;
  rows.for_each([&](size_t row) {
    if (--left % step == 0) calls.push_back(pattern.rows->places[row].first->instance());
  });
}

}  // namespace

std::vector<Case> Conjecture::examples() const {
  std::vector<Case> calls;
  add_some(*pattern, rows(), kExamples, calls);
  return calls;
}

std::vector<Case> Conjecture::near_misses() const {
  std::vector<Case> calls;
  for (const size_t trait : guard) {
    Guard others = guard;
    std::erase(others, trait);
    add_some(*pattern, pattern->table().select(others, pattern->bad), kNearMissesPerTrait, calls);
  }
  return calls;
}

double Learner::least_gain() const { return kLeastShare * evidence_.total_weight(); }

void Learner::catch_up() {
  for (Pattern& pattern : patterns_) pattern.update();
  for (Conjecture& each : conjectures_) {
    each.is_refuted |= each.pattern->table().select(each.guard, each.pattern->bad).count() > 0;
  }
}

void Learner::collect_patterns(const Worths& open) {
  const size_t limit = patterns_.size() + kNewPatternsPerRound;
  // A wildcard stands for dozens of sketches, which need not all be tried as well.
  Worths absorbed = open;
  for (const Sketch& sketch : sketch_facts(evidence_, open)) {
    if (patterns_.size() >= limit) return;
    if (absorbed[sketch.fact] == 0) continue;
    for (const GeneralRule& rule : widen(sketch, kinds_)) {
      if (!known_patterns_.insert(to_string(rule)).second) continue;
      Pattern& pattern = patterns_.emplace_back(Pattern{rule, &evidence_.rows_for(rule)});
      pattern.update();
      if (has_wildcard(pattern.rule)) explain(pattern, pattern.good, absorbed);
    }
  }
}

Worths Learner::open_facts() const {
  Worths open = evidence_.worths();
  for (const Conjecture& each : conjectures_) {
    if (!each.is_refuted) explain(*each.pattern, each.rows(), open);
  }
  return open;
}

std::vector<Conjecture*> Learner::propose() {
  catch_up();
  const double least = least_gain();
  Worths open = open_facts();
  collect_patterns(open);

  // A pattern's merit only falls as facts are explained, so its last one is a bound.
  struct Bid {
    double merit;
    size_t pattern;
    std::optional<Guard> guard;
    /// How many rules had been taken when the guard was found.
    size_t turn = 0;
    bool operator<(const Bid& other) const {
      return std::tie(merit, other.pattern) < std::tie(other.merit, pattern);
    }
  };
  std::priority_queue<Bid> bids;
  for (size_t i = 0; i < patterns_.size(); ++i) {
    const double most = gain(patterns_[i], patterns_[i].good, open);
    if (most > least) bids.push({merit(most, patterns_[i].rule, 0), i});
  }

  std::vector<Conjecture*> proposed;
  while (!bids.empty() && proposed.size() < kNewRulesPerRound) {
    Bid bid = bids.top();
    bids.pop();
    const Pattern& pattern = patterns_[bid.pattern];
    const TraitTable& table = pattern.table();
    if (bid.guard && bid.turn == proposed.size()) {
      GeneralRule rule = guarded(pattern, *bid.guard, evidence_.schema());
      if (!known_rules_.insert(to_string(rule)).second) continue;
      proposed.push_back(
          &conjectures_.emplace_back(Conjecture{&pattern, *bid.guard, std::move(rule)}));
      explain(pattern, proposed.back()->rows(), open);
    }
    if (gain(pattern, pattern.good, open) <= least) continue;
    Bits wanted;
    for (size_t row = 0; row < pattern.good.size(); ++row) {
      const auto is_open = [&](uint32_t fact) { return open[fact] > 0; };
      wanted.push_back(std::ranges::any_of(pattern.facts_of(row), is_open));
    }
    const auto guard = table.separate(wanted, pattern.good, pattern.bad);
    if (!guard) continue;
    const Bits rows = table.select(*guard, wanted);
    const int support = table.select(*guard, pattern.good).count();
    if (support <= kRowsPerTrait * std::ssize(*guard) || !has_ordinary_call(pattern, rows))
      continue;
    const double facts = gain(pattern, rows, open);
    if (rows.count() < std::ssize(*guard) || facts <= least * price_of(pattern, *guard)) continue;
    bids.push({merit(facts, pattern.rule, guard->size()), bid.pattern, guard, proposed.size()});
  }
  return proposed;
}

std::vector<Conjecture*> Learner::conclude() {
  catch_up();
  const auto worth = [&](const Conjecture* each, const Worths& open) {
    return gain(*each->pattern, each->rows(), open);
  };
  std::vector<Conjecture*> chosen;
  for (Conjecture& each : conjectures_) {
    if (!each.is_refuted && each.calls >= kLeastAttacks) chosen.push_back(&each);
  }
  const Worths& all = evidence_.worths();
  std::ranges::stable_sort(chosen, std::greater(), [&](const Conjecture* each) {
    return merit(worth(each, all), each->pattern->rule, each->guard.size());
  });
  // From the least upward, drop each rule that adds too little to the others.
  for (size_t i = chosen.size(); i-- > 0;) {
    Worths open = all;
    for (const Conjecture* other : chosen) {
      if (other != chosen[i]) explain(*other->pattern, other->rows(), open);
    }
    if (worth(chosen[i], open) <= least_gain() * price_of(*chosen[i]->pattern, chosen[i]->guard))
      chosen.erase(chosen.begin() + static_cast<std::ptrdiff_t>(i));
  }
  std::ranges::stable_sort(chosen, {},
                           [](const Conjecture* each) { return place_in_listing(*each); });
  return chosen;
}

}  // namespace shardcheck::rules
