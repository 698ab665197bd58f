#include <fmt/format.h>

#include <algorithm>

#include "engine/check.h"
#include "kernels/builtin.h"
#include "library/tool.h"
#include "rules/library.h"

namespace shardcheck::library {
namespace {

constexpr double kLeastRecall = 0.95;

struct Tally {
  int calls = 0;
  /// The rules that `discover` finds, and those of them that `lookup` gives.
  int found = 0;
  int given = 0;
  /// The other rules that `lookup` gives: refuted, or true but implied by one that it lacks.
  int refuted = 0;
  int implied = 0;

  double recall() const { return found == 0 ? 1 : static_cast<double>(given) / found; }

  void add(const Tally& other) {
    calls += other.calls;
    found += other.found;
    given += other.given;
    refuted += other.refuted;
    implied += other.implied;
  }
};

struct Score {
  Tally all;
  /// The calls in which every dimension has at least two elements.
  Tally plain;
  std::string faults;
  std::string gaps;
};

bool is_plain(const Call& call) {
  return std::ranges::all_of(call.tensors(), [](const TensorSpec* tensor) {
    return std::ranges::all_of(tensor->shape, [](int64_t size) { return size > 1; });
  });
}

void compare(const Operator& op, const Observation& observation, std::vector<Rule> given,
             const Settings& settings, Score& score) {
  const auto& [call, mesh] = observation.instance;
  const auto describe = [&](const Rule& rule) {
    return fmt::format("{}  on {}({}), {} ranks\n", to_string(rule), op.name(),
                       to_string(observation.instance.call), observation.instance.mesh.ranks());
  };
  Tally tally{.calls = 1};
  int missed = 0;
  for (const Judgement& judgement : observation.findings.rules) {
    ++tally.found;
    if (std::erase(given, judgement.rule) != 0) {
      ++tally.given;
    } else if (++missed <= 2) {
      score.gaps += "  missing  " + describe(judgement.rule);
    }
  }
  if (!given.empty()) {
    for (const Judgement& judgement : check(op, call, mesh, given, settings).rules) {
      const bool refuted = judgement.verdict != Verdict::Holds;
      ++(refuted ? tally.refuted : tally.implied);
      (refuted ? score.faults += "  REFUTED  " : score.gaps += "  implied  ") +=
          describe(judgement.rule);
    }
  }
  score.all.add(tally);
  if (is_plain(call)) score.plain.add(tally);
}

Score score_of(const rules::Library& library, const std::string& name, uint64_t seed, int calls) {
  const auto op = kernels::builtin_registry().get(name);
  const rules::Entry* entry = library.find(name);
  const Settings settings{.seed = derive_seed(seed, name), .calls = calls};
  Score score;
  for (const Observation& observation : discover_open(*op, settings)) {
    const auto given =
        entry != nullptr ? look_up(*entry, op->schema(), observation.instance) : std::nullopt;
    compare(*op, observation, given.value_or(std::vector<Rule>()), settings, score);
  }
  return score;
}

void print(std::string_view label, const Tally& tally) {
  fmt::print("{:48} {:6} calls {:7} found {:6.1f}% given {:3} refuted {:3} implied\n", label,
             tally.calls, tally.found, 100 * tally.recall(), tally.refuted, tally.implied);
}

}  // namespace

bool measure(const Files& files, const Operators& operators, uint64_t seed, int calls,
             bool verbose) {
  rules::Library library;
  for (const auto& [name, text] : files) library.add(text, name, kernels::builtin_registry());
  std::vector<Score> scores(operators.size());
  in_parallel(operators.size(),
              [&](size_t i) { scores[i] = score_of(library, operators[i], seed, calls); });

  Score total;
  bool complete = true;
  double recalls = 0;
  for (size_t i = 0; i < operators.size(); ++i) {
    const Score& score = scores[i];
    if (verbose || score.all.refuted > 0 || score.all.recall() < kLeastRecall)
      print(operators[i], score.all);
    fmt::print("{}{}", score.faults, verbose ? score.gaps : "");
    if (library.find(operators[i]) == nullptr) {
      fmt::print("  {} has no heading\n", operators[i]);
      complete = false;
    }
    recalls += score.all.recall();
    total.all.add(score.all);
    total.plain.add(score.plain);
  }
  print("all calls", total.all);
  print("calls without a dimension of size 0 or 1", total.plain);
  // One call with thousands of rules can swing the pooled shares by several points.
  const double mean = recalls / static_cast<double>(operators.size());
  fmt::print("mean over operators: {:.1f}% given\n", 100 * mean);
  return complete && total.all.refuted == 0 && mean >= kLeastRecall;
}

}  // namespace shardcheck::library
