#include "rules/infer/evidence.h"

#include <algorithm>
#include <set>

#include "language/listing.h"
#include "rules/infer/merge.h"
#include "search/probe.h"

namespace shardcheck::rules {
namespace {

/// A pattern that stands for more rules on a call is better said as several that combine.
constexpr int kWidestPattern = 1000;
/// A rule that shards matters more than one that passes a Partial on.
constexpr float kWorthOfShard = 6;
/// A call with a size of 1 still shows how shards go with broadcasting.
constexpr float kWeightOfThinCall = 0.3F;

bool shards_input(const Rule& rule) {
  return std::ranges::any_of(rule.inputs, [](const Layout& layout) { return has_shard(layout); });
}

/// Whether the rule shards inputs, each along a dimension with something to share out, and has no
/// Partial one.
bool shards_plainly(const Rule& rule, const Site& site) {
  const auto is_plain = [](const Layout& layout, const TensorSpec* tensor) {
    const Placement& placement = layout[0];
    return numel(tensor->shape) > 0 &&
           (placement.is_shard() ? tensor->shape[placement.dim] > 1 : placement.is_replicate());
  };
  return shards_input(rule) && std::ranges::equal(rule.inputs, site.scope.tensors(), is_plain);
}

/// Such a rule often holds only because the trials' integers are too small to wrap around.
bool orders_integers(const Rule& rule, const Site& site) {
  return !std::ranges::equal(
      rule.inputs, site.scope.tensors(), [](const Layout& layout, const TensorSpec* tensor) {
        return !layout[0].is_partial() || !is_order(layout[0].reduction) || is_float(tensor->dtype);
      });
}

}  // namespace

ObservedCall::ObservedCall(const Schema& schema, const Observation& observation,
                           uint32_t first_fact, int output_count, bool is_ordinary)
    : instance_(observation.instance),
      output_count_(output_count),
      site_(schema, instance_.call, instance_.mesh, output_count),
      first_fact_(first_fact),
      is_ordinary_(is_ordinary),
      has_empty_input_(
          std::ranges::any_of(site_.scope.tensors(),
                              [](const TensorSpec* tensor) { return numel(tensor->shape) == 0; })),
      is_complete_(observation.findings.error.empty() && observation.findings.skipped == 0),
      holding_(site_.scope.tensors().size(), output_count),
      undecided_(holding_) {
  std::vector<Rule> held;
  for (const Judgement& judgement : observation.findings.rules) {
    Rule plain = plain_form(judgement.rule, site_);
    if (judgement.verdict == Verdict::Holds) {
      holding_.add(held.emplace_back(std::move(plain)));
    } else if (judgement.verdict == Verdict::Refuted) {
      refuted_.push_back(std::move(plain));
    } else {
      undecided_.add(plain);
    }
  }
  std::set<Rule, decltype(&listed_before)> factors(listed_before);
  for (const Rule& rule : held) {
    for (Rule& factor : holding_.factors(rule)) factors.insert(std::move(factor));
  }
  factors.erase(replicated_rule(site_));
  rules_.assign(factors.begin(), factors.end());
}

ObservedCall::Fit ObservedCall::fit(const Rule& rule, FactIds& facts) const {
  if (std::ranges::count(refuted_, rule) != 0) return Fit::Bad;
  if (!holding_.implies(rule))
    return is_complete_ && !undecided_.implies(rule) ? Fit::Bad : Fit::Silent;
  const auto found = std::ranges::lower_bound(rules_, rule, listed_before);
  if (found != rules_.end() && *found == rule)
    facts.push_back(first_fact_ + static_cast<uint32_t>(found - rules_.begin()));
  return Fit::Good;
}

ObservedCall::Fit ObservedCall::fit(const GeneralRule& pattern, int d, FactIds& facts) const {
  const size_t before = facts.size();
  Fit worst = Fit::Silent;
  int instances = 0;
  expand(pattern, site_, {d}, [&](const Rule& rule) {
    const Fit own = has_empty_input_ ? fit(plain_form(rule, site_), facts) : fit(rule, facts);
    worst = ++instances > kWidestPattern ? Fit::Bad : std::max(worst, own);
    return worst != Fit::Bad;
  });
  const auto added = facts.begin() + static_cast<std::ptrdiff_t>(before);
  std::sort(added, facts.end());
  facts.erase(worst == Fit::Bad ? added : std::unique(added, facts.end()), facts.end());
  return worst;
}

Evidence::Evidence(const Operator& op, std::span<const Observation> observations)
    : op_(op),
      ordinary_(ordinary_among(op, observations)),
      spellings_(op),
      calls_{{op, values_in(op.schema(), observations), kGuards}},
      dims_{{op, values_in(op.schema(), observations), kGuards, /*on_dims=*/true}} {
  for (const Observation& observation : observations) add(observation, 1);
}

void Evidence::add(const Observation& observation, float weight) {
  const auto& [instance, findings] = observation;
  if (instance.mesh.axes() != 1 || (!findings.error.empty() && findings.rules.empty())) return;
  identities_.insert(identity_of(instance));
  size_t outputs = 0;
  if (findings.rules.empty()) {
    const auto results = results_of(op_, instance.call);
    if (!results) return;
    outputs = results->size();
  } else {
    outputs = findings.rules[0].rule.outputs.size();
  }
  if (switches_input_off(schema(), observation)) weight = 0;
  const ObservedCall& added =
      cases_.emplace_back(schema(), observation, static_cast<uint32_t>(worths_.size()),
                          static_cast<int>(outputs), weight > 0 && ordinary_(instance));
  const float share = weight / static_cast<float>(std::max<size_t>(added.rules().size(), 1));
  for (const Rule& rule : added.rules()) {
    const float worth = shards_input(rule) ? kWorthOfShard * share : share;
    const float of_thin = shards_plainly(rule, added.site()) ? kWeightOfThinCall * worth : 0;
    worths_.push_back(added.is_ordinary() && !orders_integers(rule, added.site()) ? worth
                                                                                  : of_thin);
  }
  if (added.is_ordinary()) total_weight_ += weight;
  const auto add_row = [&](Rows& rows, int d) {
    rows.table.add_row(rows.vocabulary.of_call(instance.call, instance.mesh, d));
    rows.places.emplace_back(&added, d);
  };
  add_row(calls_, 0);
  for (int d = 0; d < added.site().scope.dim_count(); ++d) add_row(dims_, d);
}

void Pattern::update() {
  for (const auto& [example, d] : std::span(rows->places).subspan(ends.size())) {
    const ObservedCall::Fit fit = example->fit(rule, d, facts);
    good.push_back(fit == ObservedCall::Fit::Good);
    bad.push_back(fit == ObservedCall::Fit::Bad);
    ends.push_back(static_cast<uint32_t>(facts.size()));
  }
}

}  // namespace shardcheck::rules
