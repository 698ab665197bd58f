#include "library/measure.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "engine/check.h"
#include "engine/open.h"
#include "kernels/builtin.h"
#include "rules/lookup.h"

namespace shardcheck::library {
namespace {

constexpr size_t kRulesShown = 6;

/// Whether it makes an input count for nothing, as `alpha=0`, `eps=inf` and lerp's `weight=1` do.
bool is_switch(const Parameter& parameter, double number) {
  if (parameter.role != Role::Number && parameter.role != Role::Data) return false;
  return number == 0 || std::isinf(number) || (parameter.name == "weight" && number == 1);
}

/// No size is 0 or 1, and no scalar is a switch.
bool is_ordinary(const Schema& schema, const Call& call) {
  const auto is_small = [](int64_t size) { return size == 0 || size == 1; };
  bool is_odd = false;
  for (size_t i = 0; i < call.args.size(); ++i) {
    const Parameter& parameter = schema.parameters[i];
    for_each_leaf(call.args[i].value, [&](const Value& leaf) {
      if (leaf.is<TensorSpec>())
        is_odd |= std::ranges::any_of(leaf.as<TensorSpec>().shape, is_small);
      if (leaf.is_number()) is_odd |= is_switch(parameter, leaf.number());
      is_odd |= parameter.role == Role::Sizes && leaf == Value(0);
    });
  }
  return !is_odd;
}

/// Both are in listing order.
std::vector<Rule> without(const std::vector<Rule>& rules, const std::vector<Rule>& others) {
  std::vector<Rule> rest;
  std::ranges::set_difference(rules, others, std::back_inserter(rest), listed_before);
  return rest;
}

Recall recall_of(const std::vector<Rule>& found, const std::vector<Rule>& missing, auto counts) {
  const auto all = static_cast<int>(std::ranges::count_if(found, counts));
  return {all, all - static_cast<int>(std::ranges::count_if(missing, counts))};
}

std::string listed(const Case& instance, std::span<const Rule> rules) {
  return fmt::format("  ({}) on mesh {}\n    {}\n", to_string(instance.call),
                     to_string(instance.mesh),
                     join(rules.first(std::min(rules.size(), kRulesShown)), "; ",
                          [](const Rule& rule) { return to_string(rule); }));
}

void compare(const Operator& op, const Observation& observation, const std::vector<Rule>& given,
             const Settings& settings, Score& score) {
  const Case& instance = observation.instance;
  std::vector<Rule> found(observation.findings.rules.size());
  std::ranges::transform(observation.findings.rules, found.begin(), &Judgement::rule);
  // `discover` leaves out a true rule if it finds one that says more.
  std::vector<Rule> refuted;
  for (const Judgement& judgement :
       check(op, instance.call, instance.mesh, without(given, found), settings).rules) {
    if (judgement.verdict == Verdict::Refuted) refuted.push_back(judgement.rule);
  }
  if (!refuted.empty()) score.faults += listed(instance, refuted);
  ++score.calls;
  if (!is_ordinary(op.schema(), instance.call)) return;

  const std::vector<Rule> missing = without(found, given);
  ++score.ordinary_calls;
  score.rules.add(recall_of(found, missing, [](const Rule&) { return true; }));
  score.shard_rules.add(recall_of(found, missing, [](const Rule& rule) {
    return std::ranges::any_of(rule.inputs, has_shard);
  }));
  if (!missing.empty()) score.gaps.emplace(missing.size(), listed(instance, missing));
}

}  // namespace

Score measure(const rules::Library& library, const std::string& name, Settings settings) {
  const auto op = kernels::builtin_registry().get(name);
  const rules::Entry* entry = library.find(name);
  if (entry == nullptr) throw InputError("the library has no heading for " + name);
  settings.seed = derive_seed(settings.seed, name);
  Score score;
  for (const Observation& observation : discover_open(*op, settings)) {
    const auto given = look_up(*entry, *op, observation.instance);
    compare(*op, observation, given.value_or(rules::Listing()).rules, settings, score);
  }
  return score;
}

}  // namespace shardcheck::library
