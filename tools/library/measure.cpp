#include "library/measure.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/text.h"
#include "engine/check.h"
#include "kernels/builtin.h"
#include "rules/infer/evidence.h"
#include "rules/lookup.h"

namespace shardcheck::library {
namespace {

constexpr double kLeastRecall = 0.95;
constexpr size_t kCallsShown = 8;
constexpr size_t kRulesShown = 12;

bool is_plain(const Call& call) {
  return std::ranges::all_of(call.tensors(), [](const TensorSpec* tensor) {
    return std::ranges::all_of(tensor->shape, [](int64_t size) { return size > 1; });
  });
}

/// Both are in listing order.
std::vector<Rule> without(const std::vector<Rule>& rules, const std::vector<Rule>& others) {
  std::vector<Rule> rest;
  std::ranges::set_difference(rules, others, std::back_inserter(rest), listed_before);
  return rest;
}

std::string some_of(std::span<const Rule> rules) {
  return join(rules.first(std::min(rules.size(), kRulesShown)), "; ",
              [](const Rule& rule) { return to_string(rule); });
}

void compare(const Operator& op, const Observation& observation, const std::vector<Rule>& given,
             const Settings& settings, Score& score) {
  const Call& call = observation.instance.call;
  const Mesh& mesh = observation.instance.mesh;
  const std::string place =
      fmt::format("{}({}), mesh {}", op.name(), to_string(call), to_string(mesh));
  std::vector<Rule> found;
  found.reserve(observation.findings.rules.size());
  for (const Judgement& judgement : observation.findings.rules) found.push_back(judgement.rule);
  const std::vector<Rule> missing = without(found, given);
  Tally tally{.calls = 1,
              .found = static_cast<int>(found.size()),
              .missed = static_cast<int>(missing.size())};
  if (!missing.empty() && mesh.axes() == 1) {
    // The rest are combinations of these.
    const rules::ObservedCall example(op.schema(), observation, 0,
                                      static_cast<int>(found[0].outputs.size()));
    score.gaps.emplace(missing.size(),
                       fmt::format("  {} missing on {}\n    {}\n", missing.size(), place,
                                   some_of(without(example.rules(), given))));
  }
  std::vector<Rule> refuted;
  for (const Judgement& judgement : check(op, call, mesh, without(given, found), settings).rules) {
    judgement.verdict == Verdict::Holds ? void(++tally.implied) : refuted.push_back(judgement.rule);
  }
  tally.refuted = static_cast<int>(refuted.size());
  if (!refuted.empty())
    score.faults += fmt::format("  REFUTED on {}\n    {}\n", place, some_of(refuted));
  score.all.add(tally);
  if (is_plain(call)) score.plain.add(tally);
}

Score score_of(const rules::Library& library, const std::string& name, Settings settings) {
  const auto op = kernels::builtin_registry().get(name);
  const rules::Entry* entry = library.find(name);
  settings.seed = derive_seed(settings.seed, name);
  Score score{.has_heading = entry != nullptr};
  for (const Observation& observation : discover_open(*op, settings)) {
    const auto given = entry != nullptr ? look_up(*entry, *op, observation.instance) : std::nullopt;
    compare(*op, observation, given.value_or(rules::Listing()).rules, settings, score);
  }
  return score;
}

void print(std::string_view label, const Tally& tally) {
  fmt::print("{:48} {:6} calls {:7} found {:6.1f}% given {:3} refuted {:3} implied\n", label,
             tally.calls, tally.found, 100 * tally.recall(), tally.refuted, tally.implied);
}

}  // namespace

void Tally::add(const Tally& other) {
  calls += other.calls;
  found += other.found;
  missed += other.missed;
  refuted += other.refuted;
  implied += other.implied;
}

Scores measure(const Files& files, const Operators& operators, const Settings& settings) {
  rules::Library library;
  for (const auto& [name, text] : files) library.add(text, name, kernels::builtin_registry());
  Scores scores;
  for (const std::string& name : operators) scores[name];
  in_parallel(scores.size(), [&](size_t i) {
    auto& [name, score] = *std::next(scores.begin(), static_cast<std::ptrdiff_t>(i));
    score = score_of(library, name, settings);
  });
  return scores;
}

bool judge(const Scores& scores, bool verbose) {
  Score aten;
  Tally others;
  std::vector<double> recalls;
  for (const auto& [name, score] : scores) {
    if (verbose || score.all.refuted > 0 || score.all.recall() < kLeastRecall)
      print(name, score.all);
    fmt::print("{}", score.faults);
    for (size_t shown = 0; const auto& [count, gap] : score.gaps) {
      if (verbose && shown++ < kCallsShown) fmt::print("{}", gap);
    }
    if (!name.starts_with("aten.")) {
      others.add(score.all);
      continue;
    }
    recalls.push_back(score.all.recall());
    aten.all.add(score.all);
    aten.plain.add(score.plain);
  }
  if (others.calls > 0) print("FBGEMM", others);
  if (!recalls.empty()) {
    print("ATen", aten.all);
    print("ATen, without a dimension of size 0 or 1", aten.plain);
    const double sum = std::accumulate(recalls.begin(), recalls.end(), 0.0);
    fmt::print("{:.1f}% given on average over {} operators, and 95% or more for {}\n",
               100 * sum / static_cast<double>(recalls.size()), recalls.size(),
               std::ranges::count_if(recalls, [](double each) { return each >= kLeastRecall; }));
  }
  return aten.all.refuted + others.refuted == 0 && aten.all.recall() >= kLeastRecall;
}

}  // namespace shardcheck::library
