#include "engine/open.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "engine/check.h"
#include "engine/discover.h"
#include "engine/shrink.h"
#include "search/generators.h"
#include "search/ordinary.h"
#include "search/probe.h"

namespace shardcheck {
namespace {

using Reply = Campaign::Reply;

/// An operator may have fewer distinct calls than were asked for.
constexpr int kDrawsPerCall = 8;
/// A concrete rule fits only some calls, so more are drawn for it.
constexpr int kCallsPerFit = 4;
constexpr int kTrialsOfCustomCall = 8;
constexpr size_t kLeastCustomCalls = 10;

/// The first half of them grow from small to full size.
std::vector<Call> generate_calls(const Operator& op, const Settings& settings) {
  std::vector<Call> calls;
  Campaign campaign([&](const Case& drawn) {
    calls.push_back(drawn.call);
    return Reply::Passed;
  });
  campaign.run(int64_t{settings.calls} * kDrawsPerCall,
               gen::draws(gen::calls(op, settings.dtypes), settings.seed, 1 + (settings.calls / 2)),
               {.passes = settings.calls});
  return calls;
}

/// Whether its tensors relate as the example's do: equal shapes, and which has more dimensions.
bool is_shaped_like(const Call& example, const Call& call) {
  const auto given = example.tensors();
  const auto own = call.tensors();
  if (given.size() != own.size()) return false;
  for (size_t i = 0; i < own.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      if ((given[i]->shape == given[j]->shape && own[i]->shape != own[j]->shape) ||
          (given[i]->shape.size() <=> given[j]->shape.size()) !=
              (own[i]->shape.size() <=> own[j]->shape.size()))
        return false;
    }
  }
  return true;
}

/// The ordinary calls that are shaped like the first, then the other ordinary ones.
void put_likest_first(const Operator& op, std::vector<Case>& instances) {
  if (instances.empty()) return;
  const Call example = instances[0].call;
  const auto odd = std::ranges::stable_partition(instances, OrdinaryTensors(op, instances));
  std::stable_partition(instances.begin(), odd.begin(),
                        [&](const Case& one) { return is_shaped_like(example, one.call); });
}

/// Each call has trials of its own.
Settings settings_for(size_t position, Settings settings) {
  settings.seed = derive_seed(settings.seed, position);
  return settings;
}

}  // namespace

/// Two ranks are the commonest case, three make most shards uneven, and four leave some empty.
std::vector<Mesh> default_meshes(int axes) {
  if (axes == 3) return {{2, 2, 2}, {2, 3, 2}};
  if (axes == 2) return {{2, 2}, {2, 3}, {2, 2}, {3, 2}};
  return {{2}, {3}, {2}, {4}, {2}, {3}, {2}};
}

std::vector<Mesh> meshes_for(std::string_view rule, int axes, std::vector<Mesh> given) {
  if (given.empty()) return default_meshes(axes);
  std::erase_if(given, [&](const Mesh& mesh) { return mesh.axes() != axes; });
  if (!given.empty()) return given;
  throw InputError(
      fmt::format("the rule '{}' is for a {}-D mesh, and no such mesh is given", rule, axes));
}

std::vector<Case> draw_cases(const Operator& op, const Settings& settings) {
  std::vector<Call> calls = op.sample({settings.seed, settings.calls, settings.dtypes});
  if (calls.empty()) calls = generate_calls(op, settings);
  const std::vector<Mesh> meshes = settings.meshes.empty() ? default_meshes(1) : settings.meshes;
  std::vector<Case> instances;
  // Every mesh that was asked for gets a call, however few there are.
  for (size_t i = 0; !calls.empty() && i < std::max(calls.size(), settings.meshes.size()); ++i) {
    instances.push_back({calls[i % calls.size()], meshes[i % meshes.size()]});
  }
  return instances;
}

void prefer_float32(const Operator& op, std::span<Case> instances, const Settings& settings) {
  constexpr size_t kOneKeptIn = 6;
  for (size_t i = 0; i < instances.size() && settings.dtypes.empty(); ++i) {
    Call call = instances[i].call;
    for (TensorSpec* tensor : call.tensors()) {
      if (is_float(tensor->dtype) && !tensor->values) tensor->dtype = DType::Float32;
    }
    if (i % kOneKeptIn != 0 && call != instances[i].call && results_of(op, call))
      instances[i].call = std::move(call);
  }
}

Judgement check_open(const Operator& op, const Rule& rule, const Settings& settings) {
  Settings drawing = settings;
  drawing.meshes = meshes_for(to_string(rule), axes_of(rule), settings.meshes);
  // One rule can afford the larger meshes, on which more shards are short or empty.
  if (settings.meshes.empty() && axes_of(rule) == 1)
    drawing.meshes.insert(drawing.meshes.end(), {{8}, {5}});
  drawing.calls *= kCallsPerFit;
  const std::vector<Case> instances = draw_cases(op, drawing);
  Judgement total{rule, Verdict::Inconclusive, 0, "no call of " + op.name() + " could be drawn"};
  std::string misfit;
  size_t asked = 0;
  Campaign campaign([&](const Case& instance) {
    Findings findings;
    try {
      findings =
          check(op, instance.call, instance.mesh, {&rule, 1}, settings_for(asked++, settings));
    } catch (const InputError& error) {
      misfit = error.what();
      return Reply::Void;
    }
    Judgement one = findings.rules.empty() ? Judgement{rule, Verdict::Error, 0, findings.error}
                                           : std::move(findings.rules[0]);
    total.trials += one.trials;
    total.set_aside += one.set_aside;
    if (total.verdict != Verdict::Holds || one.counterexample) {
      total.verdict = one.verdict;
      total.message = one.message;
    }
    if (one.counterexample) {
      total.counterexample = shrink(op, *one.counterexample, {.open = true});
      return Reply::Failed;
    }
    if (one.verdict != Verdict::Holds) ++total.set_aside[SetAside::UnjudgedCall];
    return Reply::Passed;
  });
  campaign.run(instances, {.passes = settings.calls});
  if (campaign.passes() == 0 && !total.counterexample && !instances.empty()) {
    throw InputError("no drawn call suits it: " + misfit);
  }
  return total;
}

KnownValues values_in(const Schema& schema, std::span<const Observation> observations) {
  KnownValues values;
  for (const Observation& observation : observations)
    learn_values(schema, observation.instance.call, values);
  return values;
}

std::vector<Observation> discover_open(const Operator& op, const Settings& settings,
                                       SetAsideCounts* set_aside) {
  std::vector<Case> instances = draw_cases(op, settings);
  Settings judging = settings;
  if (is_custom(op)) {
    put_likest_first(op, instances);
    const size_t wanted =
        std::max({kLeastCustomCalls, instances.size() / 6, settings.meshes.size()});
    instances.resize(std::min(instances.size(), wanted));
    prefer_float32(op, instances, settings);
    judging.trials = std::min(settings.trials, kTrialsOfCustomCall);
  }
  std::vector<Observation> observations;
  for (size_t i = 0; i < instances.size(); ++i) {
    Findings findings =
        discover(op, instances[i].call, instances[i].mesh, settings_for(i, judging));
    // A call whose rules are not all settled would pass for one with other rules.
    const auto holds = [](const Judgement& rule) { return rule.verdict == Verdict::Holds; };
    if (findings.error.empty() && std::ranges::all_of(findings.rules, holds)) {
      observations.push_back({std::move(instances[i]), std::move(findings)});
    } else if (set_aside != nullptr) {
      ++(*set_aside)[SetAside::UnjudgedCall];
    }
  }
  return observations;
}

}  // namespace shardcheck
