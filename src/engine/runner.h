#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/judge/inspection.h"
#include "engine/settings.h"
#include "engine/trial/trials.h"

namespace shardcheck {

/// The layouts that each output may still have.
using OutputOptions = std::vector<std::vector<Layout>>;

/// One combination of input placements under trial. One run serves all of its output options.
struct Candidate {
  enum class State : uint8_t { Standing, Refuted, Declined };

  Experiment experiment;
  /// It falls when an output runs out of them. Without options it is judged on its rule's own
  /// outputs, and its fall leaves a counterexample.
  std::optional<OutputOptions> options;
  std::vector<int> splits;

  State state = State::Standing;
  /// Whether it fell on a rank's rejection or on shapes, which no choice of Partials can mend.
  bool is_misshapen = false;
  int runs = 0;
  int informative = 0;
  SetAsideCounts set_aside;
  std::string message;
  std::unique_ptr<Counterexample> counterexample;
  /// Those of its first run, if the operator labels its own outputs.
  std::vector<Label> labels;

  const Rule& rule() const { return experiment.rule(); }
  bool stands() const { return state == State::Standing; }
};

/// Puts candidates through the trials of one pinned call.
class TrialRunner {
 public:
  TrialRunner(const Operator& op, const Call& call, const Mesh& mesh, const Settings& settings);

  /// Why nothing can be judged; empty if all is well.
  const std::string& error() const { return error_; }
  /// Why no trial could be informative for any rule; empty if one could.
  std::string barren() const;
  /// The results of one full call. There are none if there is an error.
  TensorList results() const;
  const PinnedCall& pinned() const { return pinned_; }
  std::vector<size_t> shape_only_outputs() const;

  Candidate enter(Rule rule, std::optional<OutputOptions> options);
  /// Runs the few opening trials, which nearly every false rule fails.
  void screen(Candidate& candidate);
  /// Runs the rest for screened candidates. The trials are then used up.
  void finish(std::span<Candidate> candidates);

  /// Holds or inconclusive, for a finished candidate that was not refuted.
  Judgement verdict_on(const Candidate& candidate) const;

 private:
  void require_determinism(const Trial& trial);
  bool needs_trials(const Candidate& candidate) const;
  void try_on(Trial& trial, Candidate& candidate);
  static void judge(Inspection& inspection, Candidate& candidate);

  PinnedCall pinned_;
  TrialSource source_;
  int wanted_;
  std::vector<Trial> opening_;
  bool has_values_ = false;
  std::string error_;
  MeshRun run_;
  std::vector<const Tensor*> buffer_;
};

}  // namespace shardcheck
