#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "report/views.h"

/// The words that every view uses. They hold users' text as it is: a view escapes what it prints.
namespace shardcheck::views {

/// Traits of a group of calls that decide whether its concrete rules are shown by default.
inline constexpr const char* kDegenerateTrait = "the call is degenerate";
inline constexpr const char* kExampleTrait = "the example is among them";

/// "aten.mm.default(self=float32[2, 3], mat2=float32[3, 4])".
std::string describe_call(std::string_view op, const Call& call);
/// A pinned result's id, call and mesh, or an open one's operator.
/// `in_full` adds ranges and values, so that `check` can read the call back.
std::string title_of(const Result& result, bool in_full = false);
/// Its id or else its title.
std::string short_title_of(const Result& result);
/// "12 calls where self.ndim is 2"; empty if the result is no group of calls.
std::string describe_group(const Result& result);
/// What was filtered, left out or not compared, and the results' notes.
std::vector<std::string> remarks_on(std::span<const Result> results, bool verbose = false);

/// "128 trials, as expected". A `known` finding is in the baseline.
std::string evidence_for(const JudgedRule& rule, bool known = false);
/// Why the rule does not simply hold; empty if it does.
std::string cause_of(const JudgedRule& rule);
/// The same of a finding, which may be a whole result.
std::string cause_of(const Finding& finding);
/// "refuted", or "error" for a whole result.
std::string_view verdict_of(const Finding& finding);
/// One line: subject, rule and verdict.
std::string describe(const Finding& finding);

/// "7 hold, 1 refuted".
std::string describe(const Totals& totals);
/// "discover on builtin kernels, seed 0, 3 ms".
std::string describe_run(const Report& report);
/// "1 new, 2 known, 0 fixed".
std::string describe(const Comparison& comparison);

/// The shell command that runs this counterexample of `result` again.
std::string replay_command(const Report& report, const Result& result, const JudgedRule& rule,
                           const View& view);

/// The command line cannot reach a function that was given to the Python API, and a model's
/// counterexample lacks its weights.
inline bool can_replay(const Report& report) {
  return report.kernels != "python" && report.command != "models";
}

}  // namespace shardcheck::views
