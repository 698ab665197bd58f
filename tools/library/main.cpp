#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <atomic>
#include <future>
#include <ranges>
#include <thread>

#include "kernels/builtin.h"
#include "library/measure.h"

namespace shardcheck::library {
namespace {

constexpr double kLeastRecall = 0.98;
constexpr int kGapsShown = 8;

std::vector<Score> measure_all(const std::vector<std::string>& operators,
                               const Settings& settings) {
  const rules::Library library = rules::builtin_library(kernels::builtin_registry());
  std::vector<Score> scores(operators.size());
  std::atomic<size_t> next = 0;
  std::vector<std::future<void>> workers(std::max(std::thread::hardware_concurrency(), 1U));
  for (auto& worker : workers) {
    worker = std::async(std::launch::async, [&] {
      for (size_t i = next++; i < scores.size(); i = next++)
        scores[i] = measure(library, operators[i], settings);
    });
  }
  for (auto& worker : workers) worker.get();
  return scores;
}

void print(std::string_view label, const Score& score) {
  fmt::print("{:48} {:6} calls, {:6} ordinary: {:5.1f}% of {} rules, {:5.1f}% of {} shard rules\n",
             label, score.calls, score.ordinary_calls, 100 * score.rules.share(), score.rules.found,
             100 * score.shard_rules.share(), score.shard_rules.found);
}

/// Prints the operators that fall short, and the totals. Returns whether the library passes.
bool judge(const std::vector<std::string>& operators, const std::vector<Score>& scores,
           bool shows_gaps) {
  Score total;
  double shares = 0;
  bool is_sound = true;
  for (size_t i = 0; const Score& score : scores) {
    const std::string& name = operators[i++];
    if (!score.faults.empty()) fmt::print("{} gets FALSE rules on\n{}", name, score.faults);
    is_sound = is_sound && score.faults.empty();
    total.calls += score.calls;
    total.ordinary_calls += score.ordinary_calls;
    total.rules.add(score.rules);
    total.shard_rules.add(score.shard_rules);
    shares += score.rules.share();
    if (!shows_gaps || score.gaps.empty()) continue;
    print(name, score);
    for (const auto& [count, gap] : score.gaps | std::views::take(kGapsShown))
      fmt::print("{}", gap);
  }
  print("All", total);
  fmt::print("On average over {} operators: {:.1f}%\n", scores.size(),
             100 * shares / static_cast<double>(scores.size()));
  return is_sound && std::min(total.rules.share(), total.shard_rules.share()) >= kLeastRecall;
}

int run(int argc, char** argv) {
  Settings settings;
  std::vector<std::string> patterns = {"*"};
  std::vector<std::string> meshes;
  bool shows_gaps = false;
  CLI::App app("Fails if lookup gives a false rule, or under 98% of those that discover finds.",
               "tools/rules measure");
  app.add_option("operators", patterns, "Names or globs; by default all");
  app.add_option("--seed", settings.seed);
  app.add_option("--samples", settings.calls, "Calls for each operator");
  app.add_option("--mesh", meshes)->delimiter(',')->allow_extra_args(false);
  app.add_flag("--gaps", shows_gaps, "Show what the worst calls lack");
  CLI11_PARSE(app, argc, argv);

  std::ranges::transform(meshes, std::back_inserter(settings.meshes), parse_mesh);
  std::vector<std::string> operators;
  for (const std::string& pattern : patterns)
    std::ranges::move(kernels::builtin_registry().match(pattern), std::back_inserter(operators));
  return judge(operators, measure_all(operators, settings), shows_gaps) ? 0 : 1;
}

}  // namespace
}  // namespace shardcheck::library

int main(int argc, char** argv) try {
  return shardcheck::library::run(argc, argv);
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 2;
}
