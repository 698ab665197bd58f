#include <algorithm>

#include "base/text.h"
#include "kernels/builtin.h"
#include "library/tool.h"
#include "rules/language/parse.h"
#include "rules/library.h"

namespace shardcheck::library {
namespace {

constexpr std::string_view kPreamble =
    "# Inferred from the reference kernels by `tools/rules write`. See docs/rules.md.\n";

constexpr int kCalls = 200;
constexpr int kTrials = 32;
constexpr rules::Effort kEffort = {.variations = 120,
                                   .rounds = 12,
                                   .attacks = 30,
                                   .least_attacks = 15,
                                   .final_attacks = 360,
                                   .least_share = 0.005,
                                   .wild = true};

rules::Section infer_section(const std::string& name) {
  const auto op = kernels::builtin_registry().get(name);
  const Settings settings{
      .seed = derive_seed(0, "library " + name), .trials = kTrials, .calls = kCalls};
  return rules::section_of(name,
                           rules::infer(*op, discover_open(*op, settings), settings, kEffort));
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

Files regenerate(const Files& files, const Operators& operators) {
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
  std::vector<rules::Section> sections(operators.size());
  in_parallel(operators.size(), [&](size_t i) { sections[i] = infer_section(operators[i]); });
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
