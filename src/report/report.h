#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/verdict.h"
#include "op/schema.h"

namespace shardcheck {

/// Something that sets a group of calls apart: a name with its value, or a guard with `kTrue`.
struct GroupTrait {
  static constexpr const char* kTrue = "true";

  std::string name;
  std::string value = kTrue;

  bool operator==(const GroupTrait&) const = default;
};

/// Facts for the reader, by name. Every view shows them, and none acts on them.
using Notes = std::map<std::string, std::string>;

/// The most numbers in a counterexample that a saved report keeps.
inline constexpr int64_t kLargestKeptExample = 1 << 18;

/// One rule of a result. A report needs no schema, so its counterexample's call is abridged.
struct JudgedRule {
  Judgement judgement;
  /// A general rule's text, which stands in for `judgement.rule`.
  std::string general;
  /// Whether one of the general rules that were inferred beside this concrete one covers it.
  bool explained = false;
  std::optional<Verdict> expect;

  /// The sort of fault, in words that depend on neither seed nor counterexample.
  std::string kind;
  /// The rules for one mesh axis that an open operator's fault was seen to break, and others that
  /// it may. They identify the finding, or else `kind` does. A model's are its wrong tensors.
  std::vector<std::string> fails;
  std::vector<std::string> may_fail;
  /// What is true of every call on which it was seen.
  std::vector<std::string> facts;
  /// The traits that the note `when` joins.
  std::vector<std::string> condition;
  /// In how many ways its smallest case is unlike the calls of ordinary training.
  int oddities = 0;
  /// Whether real ranks went wrong on the counterexample too, if they were asked.
  std::optional<bool> confirmed;
  /// A program that shows the fault without shardcheck.
  std::string script;
  Notes notes;

  std::string text() const { return general.empty() ? to_string(judgement.rule) : general; }
};

inline constexpr std::string_view kUsersCode = "user";

/// What was found for one pinned call, or for some calls of an open operator.
struct Result {
  std::string id;
  std::string op;
  /// A pinned call's arguments as they were given. An open operator may have an example here.
  std::optional<Call> call;
  std::optional<Mesh> mesh;
  bool open = false;
  /// How many of an open operator's calls the result stands for, and what sets them apart.
  int64_t calls = 0;
  std::vector<GroupTrait> traits;

  std::vector<JudgedRule> rules;
  /// Rules that hold but that the audited system lacks. They never change the exit status.
  std::vector<JudgedRule> missing;
  /// Why nothing could be judged; there are then no rules.
  std::string error;

  /// As in `Findings`.
  std::vector<size_t> shape_only;
  int64_t tried = 0;
  int64_t skipped = 0;
  int64_t bool_partials = 0;
  /// What was set aside apart from the rules' own counts.
  SetAsideCounts set_aside;
  Notes notes;

  /// A digest of the audited code and of the job without its seed. It is `kUsersCode` unless all
  /// of that code is PyTorch's own.
  std::string fingerprint;

  /// The position of its job in the whole run. The scheduler sets it, and `merge` sorts by it.
  int64_t job = 0;
};

/// Part `index`, from 1, of a run whose jobs were dealt in turn to `count` parts.
struct Part {
  int index = 1;
  int count = 1;

  bool operator==(const Part&) const = default;
};

struct Report {
  std::string command;
  /// "builtin" or "torch".
  std::string kernels;
  /// Of shardcheck, and of the libraries whose kernels ran.
  Notes versions;
  uint64_t seed = 0;
  double seconds = 0;

  /// A digest of all the run's jobs and their number, the same in each of its parts.
  std::string run;
  int64_t jobs = 0;
  Part part;
  /// The jobs that had not finished then have an error as their result.
  bool interrupted = false;

  std::vector<Result> results;
};

/// Whether its counterexamples are of DTensor itself, and not of a rule on local kernels.
inline bool ran_on_dtensor(const Report& report) { return report.command.starts_with("audit"); }

/// Puts what the engine found into `result`, with the counterexamples' calls abridged.
void add_findings(Result& result, Findings findings, const Schema& schema);
/// `judgement` as a report holds it.
JudgedRule reported(Judgement judgement, const Schema& schema);

std::string_view name_of(Verdict verdict);
std::string_view name_of(Reason reason);

}  // namespace shardcheck
