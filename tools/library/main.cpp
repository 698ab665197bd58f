#include <fmt/format.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <future>
#include <nlohmann/json.hpp>
#include <thread>

#include "base/error.h"
#include "base/split.h"
#include "base/text.h"
#include "kernels/builtin.h"
#include "library/measure.h"

namespace shardcheck::library {
namespace {

constexpr std::string_view kUsage =
    R"(usage: tools/rules write   [OP...]                     infer the library again
       tools/rules check                               fail if it is stale
       tools/rules measure SEED CALLS MESHES [OP...]   compare lookup with discover on fresh calls
)";

/// Calls of real models, and calls on which tempting rules fail.
constexpr std::string_view kExamplesFile = "examples.json";
/// How many of `discover`'s rules each operator's lacked when they were written. One that lacks
/// more has changed since.
constexpr std::string_view kMissedFile = "missed.json";
using Missed = std::map<std::string, int>;

/// The calls that this is counted on, which no rule was inferred from.
Settings checked_calls() { return {.seed = 1, .calls = 48}; }

std::string read_file(const std::filesystem::path& path) {
  std::ifstream stream(path);
  if (!stream) throw InputError("cannot read " + path.string());
  return {std::istreambuf_iterator<char>(stream), {}};
}

Files read_files(const std::filesystem::path& folder) {
  Files files;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() != ".rules") continue;
    files[entry.path().filename()] = read_file(entry.path());
  }
  return files;
}

Operators operators_of(std::span<const std::string> patterns) {
  if (patterns.empty()) return kernels::builtin_registry().names();
  Operators operators;
  for (const std::string& pattern : patterns) {
    std::ranges::move(kernels::builtin_registry().match(pattern), std::back_inserter(operators));
  }
  return operators;
}

Missed read_missed(const std::filesystem::path& folder) {
  return nlohmann::json::parse(read_file(folder / kMissedFile));
}

void write_file(const std::filesystem::path& path, const std::string& text) {
  if (!(std::ofstream(path) << text << std::flush))
    throw InputError("cannot write " + path.string());
}

void write(const std::filesystem::path& folder, const Operators& operators) {
  Missed missed = read_missed(folder);
  const Files files = regenerate(read_files(folder), operators,
                                 parse_calls(read_file(folder / kExamplesFile), kExamplesFile));
  for (const auto& [name, text] : files) write_file(folder / name, text);
  for (const auto& [name, score] : measure(files, operators, checked_calls()))
    missed[name] = score.all.missed;
  std::erase_if(missed, [](const auto& entry) { return entry.second == 0; });
  write_file(folder / kMissedFile, nlohmann::json(missed).dump(1) + "\n");
}

bool check(const std::filesystem::path& folder) {
  Missed missed = read_missed(folder);
  const Scores scores = measure(read_files(folder), operators_of({}), checked_calls());
  const bool good = judge(scores, /*verbose=*/false);
  Operators stale;
  for (const auto& [name, score] : scores) {
    if (!score.has_heading || score.all.refuted > 0 || score.all.missed > missed[name])
      stale.push_back(name);
  }
  if (!stale.empty())
    fmt::print("The library is stale; run tools/rules write {}\n", join(stale, " "));
  if (stale.empty() && !good) fmt::print("The library gives too few of the rules that hold.\n");
  return good && stale.empty();
}

int run(const std::filesystem::path& folder, std::span<const std::string> args) {
  const std::string command = args.empty() ? "" : args[0];
  if (command == "measure" && args.size() >= 4) {
    Settings settings{.seed = std::stoull(args[1]), .calls = std::stoi(args[2])};
    for (const std::string_view mesh : split(args[3], ','))
      settings.meshes.push_back(parse_mesh(mesh));
    const Scores scores = measure(read_files(folder), operators_of(args.subspan(4)), settings);
    return judge(scores, /*verbose=*/args.size() > 4) ? 0 : 1;
  }
  if (command == "check" && args.size() == 1) return check(folder) ? 0 : 1;
  if (command != "write") throw InputError(std::string(kUsage));
  write(folder, operators_of(args.subspan(1)));
  return 0;
}

}  // namespace

void in_parallel(size_t count, const std::function<void(size_t)>& work) {
  std::atomic<size_t> next = 0;
  std::vector<std::future<void>> workers(std::max(std::thread::hardware_concurrency(), 1U));
  for (auto& worker : workers) {
    worker = std::async(std::launch::async, [&] {
      for (size_t i = next++; i < count; i = next++) work(i);
    });
  }
  for (auto& worker : workers) worker.get();
}

}  // namespace shardcheck::library

/// The first argument is the library's folder.
int main(int argc, char** argv) try {
  const std::vector<std::string> args(argv + std::min(argc, 2), argv + argc);
  return shardcheck::library::run(argc > 1 ? argv[1] : ".", args);
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 2;
}
