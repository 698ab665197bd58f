#include "engine/check.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "engine/judge/single_trial.h"
#include "engine/runner.h"
#include "mesh/shards.h"

namespace shardcheck {
namespace {

/// A dimension that is out of range stays as it is.
void count_from_front(Layout& layout, int ndim) {
  for (Placement& placement : layout) {
    if (placement.is_shard() && placement.dim < 0 && placement.dim >= -ndim) {
      placement.dim = static_cast<int16_t>(placement.dim + ndim);
    }
  }
}

void require_rewrite(const Operator& op, const std::string& rewrite) {
  const std::vector<std::string> known = op.rewrites();
  if (rewrite.empty() || std::ranges::count(known, rewrite) > 0) return;
  throw InputError(fmt::format("{} has no rewrite '{}' (it has {})", op.name(), rewrite,
                               known.empty() ? "none" : join(known, ", ")));
}

void fit_outputs(const Operator& op, TensorList results, Rule& rule) {
  if (rule.outputs.empty()) return;
  if (rule.outputs.size() != results.size()) {
    throw InputError(fmt::format("the rule '{}' has {}, but this call of {} has {}",
                                 to_string(rule), count_of(rule.outputs.size(), "output"),
                                 op.name(), results.size()));
  }
  for (size_t output = 0; output < results.size(); ++output) {
    if (auto& layout = rule.outputs[output]) count_from_front(*layout, results[output].ndim());
  }
}

/// Why no trial could judge `rule`; empty if one could.
std::string obstacle_to(const Rule& rule, const Call& call) {
  const auto tensors = call.tensors();
  for (size_t input = 0; input < tensors.size(); ++input) {
    for (const Placement& placement : rule.inputs[input]) {
      if (placement.is_partial() && !can_reduce(placement.reduction, tensors[input]->dtype)) {
        return fmt::format("{} is not defined for '{}', which is {}", to_string(placement),
                           call.tensor_names()[input], to_string(tensors[input]->dtype));
      }
    }
  }
  const bool claims_nothing = !rule.outputs.empty() &&
                              std::ranges::none_of(rule.outputs, &std::optional<Layout>::has_value);
  return claims_nothing ? "the rule claims nothing of any output" : "";
}

/// Whether some element is wrong by about as much in both.
bool fails_alike(const Counterexample& again, const Counterexample& first) {
  if (first.reason != Reason::Values) return true;
  if (again.reason != Reason::Values || again.output != first.output) return false;
  const Tensor& expected = first.expected[first.output];
  return std::ranges::any_of(first.wrong, [&](int64_t position) {
    const auto error = [&](const Counterexample& example) {
      const int64_t cell = position * expected.lanes();
      return example.actual[first.output]->at(cell) - example.expected[first.output].at(cell);
    };
    return !(std::abs(error(again) - error(first)) > std::abs(error(first)) / 2);
  });
}

/// A failure that does not repeat comes from state or uninitialised memory, not from the rule.
Judgement confirm(const Operator& op, Candidate& candidate) {
  Counterexample& found = *candidate.counterexample;
  Judgement judgement{candidate.rule(), Verdict::Refuted, candidate.informative};
  judgement.set_aside = candidate.set_aside;
  if (judgement.rule.outputs.empty()) judgement.rule = found.rule;
  Tensors inputs;
  for (const TensorSpec* spec : found.call.tensors()) inputs.push_back(*spec->values);
  // A run on other values first, so that memory which the kernel never writes holds something else.
  Tensors others = inputs;
  for (Tensor& other : others) {
    if (!is_inexact(other.dtype())) continue;
    other = other.clone();
    for (int64_t i = 0; i < other.cell_count(); ++i) other.set(i, (other.at(i) / 2) + 0.25);
  }
  Tensors unused;
  static_cast<void>(candidate.experiment.pinned().run(others, unused));
  const auto again = run_trial(candidate.experiment, inputs, found.locals);
  if (again && *again && fails_alike(**again, found)) {
    judgement.counterexample = std::move(found);
  } else {
    judgement.verdict = Verdict::Error;
    judgement.message =
        op.name() + " is not deterministic: a failing trial came out otherwise when run again";
  }
  return judgement;
}

}  // namespace

Rule fit_inputs(const Operator& op, const Call& call, const Mesh& mesh, Rule rule) {
  const auto tensors = call.tensors();
  if (rule.inputs.size() != tensors.size()) {
    throw InputError(
        fmt::format("the rule '{}' has {}, but this call of {} has {}{}", to_string(rule),
                    count_of(rule.inputs.size(), "input"), op.name(), tensors.size(),
                    tensors.empty() ? "" : " (" + join(call.tensor_names(), ", ") + ")"));
  }
  if (axes_of(rule) != mesh.axes() && !(rule.inputs.empty() && rule.outputs.empty())) {
    throw InputError(fmt::format("the rule '{}' is for a mesh of {}, but the mesh {} has {}",
                                 to_string(rule), count_of(axes_of(rule), "dimension"),
                                 to_string(mesh), mesh.axes()));
  }
  require_rewrite(op, rule.rewrite);
  for (size_t input = 0; input < tensors.size(); ++input) {
    const int ndim =
        op.logical_ndim(call, rule.rewrite, input).value_or(tensors[input]->shape.size());
    count_from_front(rule.inputs[input], ndim);
    if (fits(rule.inputs[input], ndim)) continue;
    throw InputError(fmt::format("'{}' has {}, so it cannot be {}", call.tensor_names()[input],
                                 count_of(ndim, "dimension"), to_string(rule.inputs[input])));
  }
  return rule;
}

Findings check(const Operator& op, const Call& call, const Mesh& mesh, std::span<const Rule> rules,
               const Settings& settings) {
  std::vector<Rule> fitted;
  for (const Rule& rule : rules) fitted.push_back(fit_inputs(op, call, mesh, rule));
  TrialRunner runner(op, call, mesh, settings);
  if (!runner.error().empty()) return {.error = runner.error()};

  std::vector<Candidate> candidates;
  for (Rule& rule : fitted) {
    fit_outputs(op, runner.results(), rule);
    Candidate& candidate = candidates.emplace_back(runner.enter(std::move(rule), std::nullopt));
    candidate.message = obstacle_to(candidate.rule(), call);
    if (!candidate.message.empty()) candidate.state = Candidate::State::Declined;
    runner.screen(candidate);
  }
  runner.finish(candidates);

  Findings findings{.shape_only = runner.shape_only_outputs(), .tried = std::ssize(candidates)};
  for (Candidate& candidate : candidates) {
    findings.rules.push_back(candidate.counterexample ? confirm(op, candidate)
                                                      : runner.verdict_on(candidate));
  }
  return findings;
}

}  // namespace shardcheck
