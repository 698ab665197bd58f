#include "engine/runner.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "engine/limits.h"

namespace shardcheck {
namespace {

constexpr int kOpeningTrials = 3;
constexpr int64_t kLargeCall = 1 << 20;
/// How long a candidate is run without one informative trial, if results are empty or are not.
constexpr int kRunsOnEmptyResults = 8;
constexpr int kRunsWithoutEvidence = 96;
/// If more failures than this are set aside for each pass, the passes may be just the trivial
/// trials.
constexpr int kFlipsPerTrial = 3;

/// Threads and memory alignment may move a result by a rounding error, which is no randomness.
bool is_repeat(const Tensor& again, const Tensor& first) {
  if (again == first) return true;
  if (!is_inexact(first.dtype()) || again.shape() != first.shape()) return false;
  const double allowed = 8 * std::max(epsilon(first.dtype()), 1e-6) * largest_magnitude(first);
  for (int64_t i = 0; i < first.cell_count(); ++i) {
    if (!(std::abs(again.at(i) - first.at(i)) <= allowed)) return false;
  }
  return true;
}

SetAside commonest_obstacle(const SetAsideCounts& counts) {
  return std::ranges::max(
      {SetAside::NoSplit, SetAside::FlippedDecision, SetAside::OutOfRange, SetAside::Undefined}, {},
      [&](SetAside why) { return counts[why]; });
}

}  // namespace

TrialRunner::TrialRunner(const Operator& op, const Call& call, const Mesh& mesh,
                         const Settings& settings)
    : pinned_(op, call, mesh, settings.tolerance),
      source_(pinned_, settings.seed, settings.trials),
      wanted_(settings.trials) {
  // The opening trials are kept with all their splits, so a large call has just one.
  const int wanted_opening = simulated_elements(call, mesh) > kLargeCall ? 1 : kOpeningTrials;
  // A result whose shape depends on the values may be empty at first, and not later.
  const auto opening_trials = [&] { return has_values_ ? wanted_opening : kRunsOnEmptyResults; };
  for (Trial trial; std::ssize(opening_) < opening_trials() && source_.next(trial); trial = {}) {
    require_determinism(trial);
    has_values_ = has_values_ || trial.has_values;
    opening_.push_back(std::move(trial));
  }
  if (source_.sample() == nullptr) {
    error_ = source_.obstacle();
  } else if (source_.sample()->empty()) {
    error_ = "the call returns no tensor, so there is nothing to place";
  }
  run_.inputs.assign(mesh.ranks(), Tensors(call.tensors().size()));
}

void TrialRunner::require_determinism(const Trial& trial) {
  Tensors again;
  bool same = pinned_.run(trial.inputs, again) && again.size() == trial.expected.size();
  for (size_t output = 0; same && output < again.size(); ++output) {
    same = !pinned_.specifies(output) || is_repeat(again[output], trial.expected[output]);
  }
  if (!same) error_ = "the call is not deterministic: the same inputs gave two different results";
}

std::string TrialRunner::barren() const {
  if (pinned_.mesh().ranks() == 1) return "on one rank every placement is the same";
  if (has_values_) return "";
  return source_.given() == 0 ? source_.obstacle() : "the full result is empty";
}

TensorList TrialRunner::results() const {
  return source_.sample() != nullptr ? TensorList(*source_.sample()) : TensorList();
}

std::vector<size_t> TrialRunner::shape_only_outputs() const {
  std::vector<size_t> outputs;
  for (size_t output = 0; output < results().size(); ++output) {
    if (!pinned_.specifies(output)) outputs.push_back(output);
  }
  return outputs;
}

Candidate TrialRunner::enter(Rule rule, std::optional<OutputOptions> options) {
  std::vector<int> splits(rule.inputs.size());
  for (size_t input = 0; input < splits.size(); ++input) {
    splits[input] = source_.split_id(input, pinned_.handed_layout(rule, input));
  }
  return {Experiment(pinned_, std::move(rule)), std::move(options), std::move(splits)};
}

bool TrialRunner::needs_trials(const Candidate& candidate) const {
  if (!candidate.stands() || candidate.informative >= wanted_) return false;
  return candidate.informative > 0 ||
         candidate.runs < (has_values_ ? kRunsWithoutEvidence : kRunsOnEmptyResults);
}

void TrialRunner::screen(Candidate& candidate) {
  for (Trial& trial : opening_) {
    if (needs_trials(candidate)) try_on(trial, candidate);
  }
}

void TrialRunner::finish(std::span<Candidate> candidates) {
  opening_.clear();
  std::vector<Candidate*> running;
  for (Candidate& candidate : candidates) running.push_back(&candidate);
  for (Trial trial;;) {
    std::erase_if(running, [&](const Candidate* candidate) { return !needs_trials(*candidate); });
    if (running.empty() || !source_.next(trial)) return;
    for (Candidate* candidate : running) try_on(trial, *candidate);
  }
}

void TrialRunner::try_on(Trial& trial, Candidate& candidate) {
  ++candidate.runs;
  candidate.set_aside += trial.discarded_before;
  bool is_telling = pinned_.mesh().ranks() > 1;
  for (size_t input = 0; input < candidate.splits.size(); ++input) {
    const Split& split = source_.split(trial, candidate.splits[input]);
    if (split.locals.empty()) return static_cast<void>(++candidate.set_aside[SetAside::NoSplit]);
    is_telling = is_telling && split.is_telling;
    for (size_t rank = 0; rank < split.locals.size(); ++rank) {
      run_.inputs[rank][input] = split.locals[rank];
    }
  }
  candidate.experiment.run(trial.inputs, trial.expected, run_);
  if (run_.end == MeshRun::End::Declined) {
    if (candidate.informative == 0) candidate.state = Candidate::State::Declined;
    candidate.message = run_.message;
    ++candidate.set_aside[SetAside::Declined];
    return;
  }
  if (candidate.labels.empty()) candidate.labels = run_.labels;
  const Outcome outcome{trial.inputs, trial.expected, run_};
  Inspection inspection(candidate.experiment, outcome, buffer_);
  judge(inspection, candidate);
  if (!candidate.stands()) return static_cast<void>(++candidate.informative);

  if (const auto why = inspection.set_aside()) ++candidate.set_aside[*why];
  if (!trial.has_values || !is_telling) {
    ++candidate.set_aside[trial.has_values ? SetAside::NoSplit : SetAside::EmptyResult];
  } else if (!inspection.is_undecided()) {
    ++candidate.informative;
  }
}

void TrialRunner::judge(Inspection& inspection, Candidate& candidate) {
  if (!candidate.options) {
    if (auto found = inspection.refute(candidate.rule())) {
      candidate.state = Candidate::State::Refuted;
      candidate.counterexample = std::make_unique<Counterexample>(std::move(*found));
    }
    return;
  }
  if (inspection.breakdown()) {
    if (inspection.is_diverted()) return;
    candidate.state = Candidate::State::Refuted;
    candidate.is_misshapen = true;
    return;
  }
  for (size_t output = 0; output < candidate.options->size(); ++output) {
    std::vector<Layout>& layouts = (*candidate.options)[output];
    bool some_shape_fits = candidate.runs > 1;
    std::erase_if(layouts, [&](const Layout& layout) {
      const auto wrong = inspection.mismatch(output, layout);
      some_shape_fits = some_shape_fits || !wrong || wrong->reason == Reason::Values;
      return wrong.has_value();
    });
    if (layouts.empty()) {
      candidate.state = Candidate::State::Refuted;
      candidate.is_misshapen = !some_shape_fits;
      return;
    }
  }
}

Judgement TrialRunner::verdict_on(const Candidate& candidate) const {
  Judgement judgement{candidate.rule(), Verdict::Inconclusive, candidate.informative};
  judgement.set_aside = candidate.set_aside;
  if (judgement.rule.outputs.empty()) {
    for (const Label& label : candidate.labels) judgement.rule.outputs.emplace_back(label.layout);
  }
  const int64_t flips = candidate.set_aside[SetAside::FlippedDecision];
  if (flips > int64_t{kFlipsPerTrial} * wanted_) {
    judgement.message =
        fmt::format("{} trials were set aside, too many to trust the other {}: {}", flips,
                    candidate.informative, name_of(SetAside::FlippedDecision).why);
    return judgement;
  }
  if (candidate.informative >= wanted_) {
    judgement.verdict = Verdict::Holds;
    return judgement;
  }
  std::string why(name_of(commonest_obstacle(candidate.set_aside)).why);
  if (candidate.state == Candidate::State::Declined || !candidate.message.empty()) {
    why = candidate.message.empty() ? "the operator declines these inputs" : candidate.message;
  } else if (!barren().empty()) {
    why = barren();
  } else if (!source_.obstacle().empty() && candidate.runs < wanted_) {
    why = source_.obstacle();
  }
  judgement.message =
      fmt::format("{} of {} trials were informative: {}", candidate.informative, wanted_, why);
  return judgement;
}

}  // namespace shardcheck
