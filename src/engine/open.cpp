#include "engine/open.h"

#include <fmt/format.h>
#include <rapidcheck/Gen.h>
#include <rapidcheck/Random.h>
#include <rapidcheck/shrinkable/Create.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "engine/check.h"
#include "engine/discover.h"
#include "engine/shrink.h"
#include "engine/trial/regimes.h"
#include "engine/trial/subject.h"

namespace shardcheck {
namespace {

constexpr int kDrawsPerCall = 8;
/// A concrete rule fits only some calls, so more are drawn for it.
constexpr int kCallsPerFit = 4;

/// Calls shrink by their own moves once they have values, so the generator gives no shrinks.
rc::Gen<std::optional<Call>> calls_of(const Operator& op, std::span<const DType> dtypes) {
  return [&op, dtypes](rc::Random random, int size) {
    Draw draw(random.next(), size, dtypes);
    return rc::shrinkable::just(op.generate(draw));
  };
}

bool has_dtype(const Call& call, std::span<const DType> dtypes) {
  const auto tensors = call.tensors();
  return dtypes.empty() || tensors.empty() ||
         std::ranges::find_first_of(tensors, dtypes, {}, &TensorSpec::dtype) != tensors.end();
}

bool is_accepted(const Operator& op, const Call& call) {
  constexpr int kAttempts = 4;
  Subject subject(op, call, Mesh());
  const Domain domain(call);
  Random random(0);
  Tensors inputs;
  Tensors results;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    draw_inputs(domain, attempt, random, inputs);
    if (subject.run(inputs, results)) return true;
  }
  return false;
}

std::vector<Call> generate_calls(const Operator& op, const Settings& settings) {
  const auto generator = calls_of(op, settings.dtypes);
  rc::Random random(settings.seed);
  std::vector<Call> calls;
  for (int64_t draws = int64_t{settings.calls} * kDrawsPerCall;
       draws > 0 && std::ssize(calls) < settings.calls; --draws) {
    // The first half grows to full size. Rejected draws grow too, or a small space would stall.
    const int64_t done = int64_t{settings.calls} * kDrawsPerCall - draws;
    const auto size = std::min<int64_t>(Draw::kFullScale, 20 + 160 * done / settings.calls);
    std::optional<Call> call = generator(random.split(), static_cast<int>(size)).value();
    if (call && has_dtype(*call, settings.dtypes) && std::ranges::count(calls, *call) == 0 &&
        is_accepted(op, *call)) {
      calls.push_back(std::move(*call));
    }
  }
  return calls;
}

/// Each call has trials of its own.
Settings settings_for(size_t position, Settings settings) {
  settings.seed = derive_seed(settings.seed, position);
  return settings;
}

Settings with_meshes_for(const Rule& rule, Settings settings) {
  const int axes = axes_of(rule);
  if (settings.meshes.empty()) {
    settings.meshes = default_meshes(axes);
    // One rule can afford the larger meshes, on which more shards are short or empty.
    if (axes == 1) settings.meshes.insert(settings.meshes.end(), {{8}, {5}});
  }
  std::erase_if(settings.meshes, [&](const Mesh& mesh) { return mesh.axes() != axes; });
  if (settings.meshes.empty()) {
    throw InputError(fmt::format("the rule '{}' is for a {}-D mesh, and no such mesh is given",
                                 to_string(rule), axes));
  }
  return settings;
}

}  // namespace

/// Two ranks are the commonest case, three make most shards uneven, and four leave some empty.
std::vector<Mesh> default_meshes(int axes) {
  if (axes == 3) return {{2, 2, 2}, {2, 3, 2}};
  if (axes == 2) return {{2, 2}, {2, 3}, {2, 2}, {3, 2}};
  return {{2}, {3}, {2}, {4}, {2}, {3}, {2}};
}

std::vector<Instance> draw_instances(const Operator& op, const Settings& settings) {
  std::vector<Call> calls = op.sample({settings.seed, settings.calls, settings.dtypes});
  if (calls.empty()) calls = generate_calls(op, settings);
  const std::vector<Mesh> meshes = settings.meshes.empty() ? default_meshes(1) : settings.meshes;
  std::vector<Instance> instances;
  instances.reserve(calls.size());
  for (Call& call : calls) {
    instances.push_back({std::move(call), meshes[instances.size() % meshes.size()]});
  }
  // Every mesh that was asked for gets a call, however few there are.
  const size_t count = instances.size();
  for (size_t i = 0; count > 0 && count + i < settings.meshes.size(); ++i) {
    instances.push_back({instances[i % count].call, meshes[count + i]});
  }
  return instances;
}

Judgement check_open(const Operator& op, const Rule& rule, const Settings& settings) {
  Settings drawing = with_meshes_for(rule, settings);
  drawing.calls *= kCallsPerFit;
  const std::vector<Instance> instances = draw_instances(op, drawing);
  Judgement total{rule, Verdict::Inconclusive, 0, "no call of " + op.name() + " could be drawn"};
  std::string misfit;
  int fitted = 0;
  for (size_t i = 0; i < instances.size() && fitted < settings.calls; ++i) {
    Findings findings;
    try {
      findings =
          check(op, instances[i].call, instances[i].mesh, {&rule, 1}, settings_for(i, settings));
    } catch (const InputError& error) {
      misfit = error.what();
      continue;
    }
    ++fitted;
    Judgement one = findings.rules.empty() ? Judgement{rule, Verdict::Error, 0, findings.error}
                                           : std::move(findings.rules[0]);
    total.trials += one.trials;
    total.set_aside += one.set_aside;
    if (one.counterexample) {
      return {rule,
              Verdict::Refuted,
              total.trials,
              "",
              shrink(op, *one.counterexample, {.open = true}),
              total.set_aside};
    }
    if (one.verdict != Verdict::Holds) ++total.set_aside[SetAside::UnjudgedCall];
    if (total.verdict != Verdict::Holds) {
      total.verdict = one.verdict;
      total.message = one.message;
    }
  }
  if (fitted == 0 && !instances.empty()) throw InputError("no drawn call suits it: " + misfit);
  return total;
}

std::vector<Observation> discover_open(const Operator& op, const Settings& settings,
                                       SetAsideCounts* set_aside) {
  std::vector<Instance> instances = draw_instances(op, settings);
  std::vector<Observation> observations;
  for (size_t i = 0; i < instances.size(); ++i) {
    Findings findings =
        discover(op, instances[i].call, instances[i].mesh, settings_for(i, settings));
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
