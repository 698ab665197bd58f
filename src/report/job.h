#pragma once

#include <cmath>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/settings.h"
#include "report/report.h"

namespace shardcheck {

/// The most that a job's settings may ask for.
inline constexpr int kMaxTrials = 10'000'000;
inline constexpr int kMaxSamples = 100'000;
inline constexpr int kMaxBudget = 100'000'000;

inline bool is_tolerance(double number) { return std::isfinite(number) && number >= 0; }

struct Claim {
  Rule rule;
  std::optional<Verdict> expect;
};

/// The unit of scheduling: one command's work on one operator or pinned call. Its results depend
/// on nothing but these fields and the kernels.
struct Job {
  /// What to do: "discover", "check", "replay" or another of the job kinds.
  std::string kind;
  std::string id;
  std::string op;
  /// The arguments as they were given. Without them the operator is open.
  std::optional<Call> call;
  std::optional<Mesh> mesh;
  std::vector<Claim> claims;
  /// Rules with variables, guards or factors, and the verdict that they are to get.
  std::vector<std::string> general_rules;
  std::optional<Verdict> expect;
  /// `locals[input][rank]` of the one trial to replay.
  std::vector<Tensors> locals;
  /// Whatever else its kind needs, such as an audit's placements.
  std::map<std::string, std::string> options;
  /// What its results are to say beside what is found.
  Notes notes;
  /// When a job is run, the seed here is replaced by one derived from its operator, call and mesh.
  Settings settings;

  /// Where it was asked for, for messages: "calls.json, entry 3". Not part of its text.
  std::string origin;
  /// The keys of its entry that were taken for notes. Not part of its text either.
  std::vector<std::string> note_keys;

  bool has_rules() const { return !claims.empty() || !general_rules.empty(); }
};

/// A result with the job's id, operator, call and mesh, and nothing found yet.
inline Result result_for(const Job& job) {
  return {.id = job.id,
          .op = job.op,
          .call = job.call,
          .mesh = job.mesh,
          .open = !job.call,
          .notes = job.notes};
}

inline Result failure_of(const Job& job, std::string error) {
  Result result = result_for(job);
  result.error = std::move(error);
  return result;
}

}  // namespace shardcheck
