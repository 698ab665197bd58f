#include "rules/infer/evidence.h"

#include <algorithm>

#include "rules/language/listing.h"

namespace shardcheck::rules {
namespace {

/// A bit of its own for each placement that discovery tries on one axis.
uint32_t bit_of(const Placement& placement) {
  if (placement.is_shard()) return 1U << (8 + placement.dim);
  return placement.is_partial() ? 2U << static_cast<int>(placement.reduction) : 1U;
}

uint32_t bit_of(const std::optional<Layout>& layout) {
  return layout ? bit_of((*layout)[0]) : 1U << 31;
}

uint64_t mix(uint64_t hash, uint64_t part) { return Random(hash ^ part).bits(); }

uint64_t hash_inputs(const Rule& rule) {
  uint64_t hash = derive_seed(0, rule.rewrite);
  for (const Layout& layout : rule.inputs) hash = mix(hash, bit_of(layout[0]));
  return hash;
}

uint64_t hash_outputs(uint64_t hash, const Rule& rule) {
  for (const auto& layout : rule.outputs) hash = mix(hash, bit_of(layout));
  return hash;
}

/// The placements that discovery leaves unsaid of an output that is R.
uint32_t implied_by_replicas() {
  uint32_t bits = bit_of(Placement::replicate());
  for (const Reduction kind : {Reduction::Avg, Reduction::Min, Reduction::Max}) {
    bits |= bit_of(Placement::partial(kind));
  }
  return bits;
}

std::vector<const Call*> calls_of(std::span<const Observation> observations) {
  std::vector<const Call*> calls;
  for (const Observation& observation : observations) calls.push_back(&observation.instance.call);
  return calls;
}

}  // namespace

Case::Case(const Schema& schema, Observation observation, uint32_t first_fact, int output_count)
    : observation_(std::move(observation)),
      output_count_(output_count),
      site_(schema, instance().call, instance().mesh, output_count),
      first_fact_(first_fact),
      has_empty_input_(std::ranges::any_of(site_.scope.tensors(), [](const TensorSpec* tensor) {
        return numel(tensor->shape) == 0;
      })) {
  outputs_[hash_inputs(replicated_rule(site_))].assign(output_count, implied_by_replicas());
  for (const Judgement& judgement : observation_.findings.rules) {
    const Rule& rule = judgement.rule;
    const Rule plain = plain_form(rule, site_);
    if (plain != rule && judgement.verdict != Verdict::Refuted) continue;
    const uint64_t inputs = hash_inputs(plain);
    const bool holds = judgement.verdict == Verdict::Holds;
    const auto fact = static_cast<uint32_t>(first_fact + rules_.size());
    const Fit otherwise = judgement.verdict == Verdict::Refuted ? Fit::Bad : Fit::Silent;
    const Fit fit = holds ? Fit::Good : otherwise;
    listed_[hash_outputs(inputs, rule)] = {fit, fact};
    if (!holds) continue;
    rules_.push_back(&rule);
    std::vector<uint32_t>& outputs = outputs_[inputs];
    outputs.resize(output_count);
    for (int i = 0; i < output_count; ++i) {
      const bool is_whole = rule.outputs[i] && is_replicated(*rule.outputs[i]);
      outputs[i] |= is_whole ? implied_by_replicas() : bit_of(rule.outputs[i]);
    }
  }
}

Case::Fit Case::fit(const Rule& rule, Facts& facts) const {
  const uint64_t inputs = hash_inputs(rule);
  if (const auto found = listed_.find(hash_outputs(inputs, rule)); found != listed_.end()) {
    const auto [fit, fact] = found->second;
    if (fit == Fit::Good) facts.push_back(fact);
    return fit;
  }
  if (!observation_.findings.error.empty()) return Fit::Silent;
  const auto found = outputs_.find(inputs);
  const auto takes = [](const auto& layout, uint32_t bits) { return (bit_of(layout) & bits) != 0; };
  const bool implied =
      found != outputs_.end() && std::ranges::equal(rule.outputs, found->second, takes);
  return implied ? Fit::Good : Fit::Bad;
}

Case::Fit Case::fit(const GeneralRule& pattern, int d, Facts& facts) const {
  const size_t before = facts.size();
  Fit worst = Fit::Silent;
  expand(pattern, site_, {d}, [&](const Rule& rule) {
    worst =
        std::max(worst, has_empty_input_ ? fit(plain_form(rule, site_), facts) : fit(rule, facts));
    return worst != Fit::Bad;
  });
  const auto added = facts.begin() + static_cast<std::ptrdiff_t>(before);
  std::sort(added, facts.end());
  facts.erase(worst == Fit::Bad ? added : std::unique(added, facts.end()), facts.end());
  return worst;
}

Evidence::Evidence(const Operator& op, std::span<const Observation> observations)
    : op_(op),
      vocabulary_(vocabulary_of(op.schema(), calls_of(observations))),
      calls_{AtomTable(vocabulary_.atoms, /*on_dims=*/false)},
      dims_{AtomTable(vocabulary_.atoms, /*on_dims=*/true)} {
  for (const Observation& observation : observations) add(observation, 1);
}

void Evidence::add(Observation observation, float weight) {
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
  const Case& added =
      cases_.emplace_back(schema(), std::move(observation), static_cast<uint32_t>(worths_.size()),
                          static_cast<int>(outputs));
  // A call with hundreds of rules has them by accident, and must not outweigh dozens of plain ones.
  const auto count = static_cast<float>(added.rules().size());
  worths_.insert(worths_.end(), added.rules().size(), weight / std::sqrt(count));
  const Scope& scope = added.site().scope;
  calls_.table.add_rows(scope, 0, 1);
  calls_.rows.emplace_back(&added, 0);
  dims_.table.add_rows(scope, 0, scope.dim_count());
  for (int d = 0; d < scope.dim_count(); ++d) dims_.rows.emplace_back(&added, d);
}

void Evidence::update(Pattern& pattern) const {
  for (const auto& [example, d] : std::span(rows_of(pattern).rows).subspan(pattern.ends.size())) {
    const Case::Fit fit = example->fit(pattern.rule, d, pattern.facts);
    pattern.good.push_back(fit == Case::Fit::Good);
    pattern.bad.push_back(fit == Case::Fit::Bad);
    pattern.ends.push_back(static_cast<uint32_t>(pattern.facts.size()));
  }
}

}  // namespace shardcheck::rules
