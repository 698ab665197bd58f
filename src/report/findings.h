#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <unordered_set>
#include <vector>

#include "report/report.h"

namespace shardcheck {

/// The error of a job that an interrupt kept from finishing.
inline constexpr std::string_view kNotRun = "the run was interrupted first";

/// What a result is about: its operator and, if pinned, its call and mesh. It is a key, not prose.
std::string subject_of(const Result& result);

/// From best to worst.
enum class Standing : uint8_t {
  Fine,
  /// Inconclusive, an error, or a pinned call's search that the budget cut short.
  Unjudged,
  /// Refuted without being expected to be, or another verdict than the expected one.
  Failed,
};

Standing standing_of(const JudgedRule& rule);

/// A rule or a result that needs attention. It points into its report.
struct Finding {
  const Result* result = nullptr;
  /// Null if the result as a whole could not be judged.
  const JudgedRule* rule = nullptr;
  Standing standing = Standing::Fine;

  const void* address() const { return rule != nullptr ? static_cast<const void*>(rule) : result; }
};

Standing worst_of(std::span<const Finding> findings);

/// Two reports side by side. A finding is known by its operator, its pinned call and mesh, and its
/// rules or kind; never by its seed, counterexample, id or position.
struct Comparison {
  /// The new report's findings that the old one lacks, and those that it has.
  std::vector<Finding> added;
  std::vector<Finding> known;
  /// Those that it lacks although it audited the very same code: its seed missed them.
  std::vector<Finding> latent;
  /// The old report's findings that were judged again and are gone, and those that were not judged.
  std::vector<Finding> fixed;
  std::vector<Finding> unchecked;
  /// Rules that hold in only the new and only the old report, for calls that both judged.
  std::vector<Finding> gained;
  std::vector<Finding> lost;

  /// The addresses of `known` and `latent`.
  std::unordered_set<const void*> excused;
};

Comparison compare(const Report& before, const Report& after);

/// Whether there is a baseline, and the finding is not new to it.
inline bool excuses(const Comparison* baseline, const Finding& finding) {
  return baseline != nullptr && baseline->excused.contains(finding.address());
}

/// The findings that count against a run, in the order given: all of them, or the new ones if there
/// is a baseline.
std::vector<Finding> counted_findings(std::span<const Result> results,
                                      const Comparison* baseline = nullptr);

/// How many rules have each verdict, and how many results could not run.
struct Totals {
  int64_t holds = 0;
  int64_t refuted = 0;
  int64_t inconclusive = 0;
  int64_t errors = 0;
  int64_t missing = 0;
  /// Results that are one of the groups of an open operator's calls.
  int64_t groups = 0;
  /// Verdicts that equal, and that differ from, their `expect`.
  int64_t expected = 0;
  int64_t unexpected = 0;

  void add(const Result& result);
};

Totals totals_of(std::span<const Result> results);

/// The consecutive results of each job.
std::vector<std::span<const Result>> split_by_job(std::span<const Result> results);

}  // namespace shardcheck
