#include "engine/discover.h"

#include <algorithm>

#include "base/choices.h"
#include "engine/discovery/survivors.h"

namespace shardcheck {
namespace {

/// Whether `layout` follows from another of `layouts` that has R in the place of a Partial.
bool is_implied(const Layout& layout, const std::vector<Layout>& layouts, DType dtype) {
  for (int axis = 0; axis < layout.size(); ++axis) {
    if (!layout[axis].is_partial() || !keeps_replicas(layout[axis].reduction, dtype)) continue;
    Layout stronger = layout;
    stronger[axis] = Placement::replicate();
    if (std::ranges::count(layouts, stronger) > 0) return true;
  }
  return false;
}

OutputOptions without_implied(const OutputOptions& options, TensorList results) {
  OutputOptions kept = options;
  for (size_t output = 0; output < kept.size(); ++output) {
    std::erase_if(kept[output], [&](const Layout& layout) {
      return is_implied(layout, options[output], results[output].dtype());
    });
  }
  return kept;
}

/// Whether all that is left of a candidate is the all-R rule, which is never listed.
bool is_trivial(const Candidate& candidate, TensorList results) {
  return std::ranges::all_of(candidate.rule().inputs, is_replicated) &&
         std::ranges::all_of(without_implied(*candidate.options, results), [](const auto& layouts) {
           return std::ranges::all_of(layouts, is_replicated);
         });
}

void list_rules(const TrialRunner& runner, const Candidate& candidate, Findings& findings) {
  Judgement judgement = runner.verdict_on(candidate);
  const bool trivial_inputs = std::ranges::all_of(judgement.rule.inputs, is_replicated);
  int listed = 0;
  findings.skipped +=
      for_each_choice(without_implied(*candidate.options, runner.results()),
                      [&](const std::vector<Layout>& outputs) {
                        if (trivial_inputs && std::ranges::all_of(outputs, is_replicated))
                          return true;
                        if (++listed > kRulesPerCandidate) return false;
                        judgement.rule.outputs.assign(outputs.begin(), outputs.end());
                        findings.rules.push_back(judgement);
                        return true;
                      });
}

int64_t count_bool_partials(const Call& call, TensorList results, const Settings& settings) {
  if (settings.bool_partials) return 0;
  const int64_t tensors = std::ranges::count(call.tensors(), DType::Bool, &TensorSpec::dtype) +
                          std::ranges::count(results, DType::Bool, &Tensor::dtype);
  return tensors * std::ranges::count_if(settings.partials, [](Reduction reduction) {
           return can_reduce(reduction, DType::Bool);
         });
}

}  // namespace

Findings discover(const Operator& op, const Call& call, const Mesh& mesh,
                  const Settings& settings) {
  TrialRunner runner(op, call, mesh, settings);
  if (!runner.error().empty()) return {.error = runner.error()};
  if (const std::string why = runner.barren(); !why.empty()) {
    return {.error = "no trial is informative: " + why};
  }
  Survivors search =
      mesh.axes() == 1 ? search_axis(runner, settings) : search_mesh(runner, settings);
  std::erase_if(search.survivors, [&](const Candidate& candidate) {
    return settings.shortcuts && is_trivial(candidate, runner.results());
  });
  runner.finish(search.survivors);

  Findings findings{.shape_only = runner.shape_only_outputs(),
                    .tried = search.tried,
                    .skipped = search.skipped,
                    .bool_partials = count_bool_partials(call, runner.results(), settings)};
  for (const Candidate& candidate : search.survivors) {
    if (candidate.stands()) list_rules(runner, candidate, findings);
  }
  std::ranges::sort(findings.rules, listed_before, &Judgement::rule);
  return findings;
}

}  // namespace shardcheck
