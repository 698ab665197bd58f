#include <fmt/format.h>

#include <algorithm>

#include "kernels/builtin.h"
#include "language/parse.h"
#include "library/tool.h"
#include "op/binding.h"
#include "rules/check.h"
#include "rules/library.h"

namespace shardcheck::library {
namespace {

constexpr std::string_view kPreamble =
    "# Inferred from the reference kernels by `tools/rules write`. See docs/rules.md.\n";

/// The calls to learn from for each tensor parameter: each one brings rare cases of its own.
constexpr int kCallsPerTensor = 600;
constexpr int kMostCalls = 1800;
constexpr int kTrials = 32;
/// The combinations that come later only combine those that come first.
constexpr int kBudget = 3000;
constexpr rules::Effort kEffort = {.variations = 800,
                                   .probes = 60,
                                   .explored = 500,
                                   .rounds = 24,
                                   .attacks = 30,
                                   .least_attacks = 15,
                                   .final_attacks = 1200,
                                   .refutations = 8,
                                   .least_share = 0.001};
/// A rule must also pass `shardcheck check --seed N` for each N below this.
constexpr uint64_t kCheckedSeeds = 2;

int tensors_of(const std::string& name) {
  const auto is_tensor = [](const Parameter& each) { return each.type.base == Type::Base::Tensor; };
  const auto op = kernels::builtin_registry().get(name);
  return static_cast<int>(std::ranges::count_if(op->schema().parameters, is_tensor));
}

bool passes_check(const Operator& op, const std::string& rule) {
  for (uint64_t seed = 0; seed < kCheckedSeeds; ++seed) {
    const Settings settings{.seed = derive_seed(seed, op.name())};
    const Judgement judgement =
        rules::check_general(op, rule, std::nullopt, settings).at(0).judgement;
    if (judgement.verdict == Verdict::Holds) continue;
    const auto& example = judgement.counterexample;
    fmt::print("{}: dropped {}\n  {}\n", op.name(), rule,
               example ? "refuted on " + to_string(example->call) : judgement.message);
    return false;
  }
  return true;
}

rules::Section infer_section(const std::string& name, const std::vector<Job>& examples) {
  const auto op = kernels::builtin_registry().get(name);
  const Settings settings{
      .seed = derive_seed(0, "library " + name),
      .trials = kTrials,
      .budget = kBudget,
      .calls = std::clamp(kCallsPerTensor * tensors_of(name), kCallsPerTensor, kMostCalls)};
  std::vector<Case> own;
  for (const Job& job : examples) {
    if (job.op == name)
      own.push_back({bind_call(op->schema(), job.call.value()), job.mesh.value()});
  }
  rules::Effort effort = kEffort;
  effort.examples = own;
  rules::Inference inference = rules::infer(*op, discover_open(*op, settings), settings, effort);
  std::erase_if(inference.rules, [&](const rules::InferredRule& each) {
    return !passes_check(*op, to_string(each.rule));
  });
  return rules::section_of(name, inference);
}

std::string body_of(rules::Section section) {
  section.operators.clear();
  return to_string(section);
}

/// Operators with the same rules share them.
std::string text_of(const std::map<std::string, rules::Section>& sections) {
  std::vector<rules::Section> merged;
  for (const auto& [name, section] : sections) {
    const auto twin = std::ranges::find(merged, body_of(section), body_of);
    twin == merged.end() ? merged.push_back(section) : twin->operators.push_back({name});
  }
  std::string text(kPreamble);
  for (const rules::Section& section : merged) text += "\n" + to_string(section);
  return text;
}

}  // namespace

Files regenerate(const Files& files, Operators operators, const std::vector<Job>& examples) {
  const Operators& builtin = kernels::builtin_registry().names();
  std::map<std::string, std::string> homes;
  std::map<std::string, std::map<std::string, rules::Section>> contents;
  for (const auto& [file, text] : files) {
    for (const rules::Section& section : rules::parse_rules_file(text, file)) {
      for (const auto& heading : section.operators) {
        if (!std::ranges::binary_search(builtin, heading.name)) continue;
        homes[heading.name] = file;
        (contents[file][heading.name] = section).operators = {heading};
      }
    }
  }
  // Those with the most tensors take longest, and go first.
  std::ranges::stable_sort(operators, std::greater(), tensors_of);
  std::vector<rules::Section> sections(operators.size());
  in_parallel(operators.size(),
              [&](size_t i) { sections[i] = infer_section(operators[i], examples); });
  for (size_t i = 0; i < operators.size(); ++i) {
    const std::string& home = homes.emplace(operators[i], "other.rules").first->second;
    contents[home][operators[i]] = std::move(sections[i]);
  }
  Files fresh;
  for (const auto& [file, text] : files) fresh[file] = kPreamble;
  for (const auto& [file, content] : contents) fresh[file] = text_of(content);
  return fresh;
}

}  // namespace shardcheck::library
