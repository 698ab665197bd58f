#include "rules/infer/evidence.h"

#include <algorithm>
#include <map>

#include "language/listing.h"
#include "search/probe.h"

namespace shardcheck::rules {
namespace {

/// A pattern that stands for more rules on a call is better said as several that combine.
constexpr int kWidestPattern = 1000;

}  // namespace

ObservedCall::ObservedCall(const Schema& schema, const Observation& observation,
                           uint32_t first_fact, int output_count)
    : instance_(observation.instance),
      output_count_(output_count),
      site_(schema, instance_.call, instance_.mesh, output_count),
      first_fact_(first_fact),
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
  std::map<Rule, int, decltype(&listed_before)> needs(listed_before);
  for (const Rule& rule : held) {
    for (Rule& factor : holding_.factors(rule)) ++needs[std::move(factor)];
  }
  needs.erase(replicated_rule(site_));
  for (const auto& [rule, count] : needs) {
    rules_.push_back(rule);
    dependents_.push_back(count);
  }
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
      spellings_(op),
      calls_{{op, values_in(op.schema(), observations), kGuards}},
      dims_{{op, values_in(op.schema(), observations), kGuards, /*on_dims=*/true}} {
  for (const Observation& observation : observations) {
    usual_rules_ += static_cast<float>(observation.findings.rules.size()) /
                    static_cast<float>(observations.size());
  }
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
  const ObservedCall& added = cases_.emplace_back(
      schema(), observation, static_cast<uint32_t>(worths_.size()), static_cast<int>(outputs));
  // Each call's facts share one half. The other goes by the rules that depend on a fact, which on a
  // call that ignores its inputs are thousands.
  const auto facts = static_cast<float>(added.rules().size());
  for (const int dependents : added.dependents())
    worths_.push_back(weight / 2 * (1 / facts + static_cast<float>(dependents) / usual_rules_));
  total_weight_ += weight;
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
