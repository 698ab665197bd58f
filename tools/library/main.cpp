#include <fmt/format.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <future>
#include <thread>

#include "base/error.h"
#include "kernels/builtin.h"
#include "library/tool.h"

namespace shardcheck::library {
namespace {

constexpr std::string_view kUsage =
    R"(usage: tools/rules write   [OP...]              infer the library again
       tools/rules mend    [OP...]              tighten or drop the rules that check refutes
       tools/rules check                        fail if it is stale
       tools/rules measure SEED CALLS [OP...]   compare lookup with discover on fresh calls
)";

constexpr uint64_t kCheckSeed = 1;
constexpr int kCheckCalls = 24;

Files read_files(const std::filesystem::path& folder) {
  Files files;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() != ".rules") continue;
    std::ifstream stream(entry.path());
    files[entry.path().filename()].assign(std::istreambuf_iterator<char>(stream), {});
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

int run(const std::filesystem::path& folder, std::span<const std::string> args) {
  const std::string command = args.empty() ? "" : args[0];
  Files files = read_files(folder);
  if (command == "measure" && args.size() >= 3) {
    const bool verbose = args.size() > 3;
    return measure(files, operators_of(args.subspan(3)), std::stoull(args[1]), std::stoi(args[2]),
                   verbose)
               ? 0
               : 1;
  }
  if (command == "check" && args.size() == 1) {
    if (measure(files, operators_of({}), kCheckSeed, kCheckCalls, false)) return 0;
    fmt::print("The library is stale; run tools/rules write for the operators above.\n");
    return 1;
  }
  if (command != "write" && command != "mend") throw InputError(std::string(kUsage));
  const Revision revise = command == "write" ? rewrite : mend;
  for (const auto& [name, text] : regenerate(files, operators_of(args.subspan(1)), revise)) {
    if (text == files[name]) continue;
    if (!(std::ofstream(folder / name) << text << std::flush))
      throw InputError("cannot write rules/" + name);
  }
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
