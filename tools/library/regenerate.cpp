#include <algorithm>
#include <array>
#include <set>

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

/// These have so many rules on degenerate calls that the usual effort misses the ordinary ones.
constexpr auto kIntricate = std::to_array<std::string_view>(
    {"aten._embedding_bag.default", "aten.native_group_norm_backward.default",
     "aten.scaled_dot_product_attention.default"});

rules::Section infer_section(const std::string& name) {
  const auto op = kernels::builtin_registry().get(name);
  Settings settings{.seed = derive_seed(0, "library " + name), .trials = kTrials, .calls = kCalls};
  rules::Effort effort = kEffort;
  if (std::ranges::count(kIntricate, name) != 0) {
    for (int* amount : {&settings.calls, &effort.variations, &effort.rounds, &effort.final_attacks})
      *amount *= 2;
    effort.least_share /= 5;
  }
  return rules::section_of(name, rules::infer(*op, discover_open(*op, settings), settings, effort));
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

rules::Section rewrite(rules::Section section) {
  section = infer_section(section.operators[0].name);
  return mend(std::move(section));
}

Files regenerate(const Files& files, const Operators& operators, Revision revise) {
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
  std::vector<rules::Section*> sections;
  for (const std::string& name : std::set(operators.begin(), operators.end())) {
    const std::string& home = homes.emplace(name, "other.rules").first->second;
    sections.push_back(&contents[home][name]);
    sections.back()->operators = {{name}};
  }
  in_parallel(sections.size(), [&](size_t i) { *sections[i] = revise(std::move(*sections[i])); });
  Files fresh;
  for (const auto& [file, text] : files) fresh[file] = kPreamble;
  for (const auto& [file, content] : contents) fresh[file] = text_of(content);
  return fresh;
}

}  // namespace shardcheck::library
