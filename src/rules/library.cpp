#include "rules/library.h"

#include <algorithm>

#include "base/text.h"
#include "language/evaluate.h"
#include "language/parse.h"
#include "rules/embedded.h"

namespace shardcheck::rules {
namespace {

/// As `Registry::match`, in any letter case.
std::vector<std::string> operators_under(const Section::Heading& heading,
                                         const Registry& registry) {
  try {
    return registry.match(heading.name);
  } catch (const InputError& error) {
    const std::string wanted = "." + lowercase(heading.name) + ".";
    std::vector<std::string> found;
    std::ranges::copy_if(registry.names(), std::back_inserter(found), [&](const std::string& name) {
      return ("." + lowercase(name) + ".").find(wanted) != std::string::npos;
    });
    if (found.empty()) throw SyntaxError(heading.column, error.what());
    return found;
  }
}

}  // namespace

void Library::add(std::string_view text, std::string_view source, const Registry& registry) {
  for (const Section& section : parse_rules_file(text, source)) {
    std::vector<std::string> names;
    for (const Section::Heading& heading : section.operators) {
      at_line(source, heading.line, [&] {
        std::ranges::move(operators_under(heading, registry), std::back_inserter(names));
      });
    }
    for (const std::string& name : names) {
      if (!entries_.contains(name)) operators_.push_back(name);
      Entry& entry = entries_[name];
      const auto op = registry.get(name);
      for (const GeneralRule& rule : section.rules) {
        at_line(source, rule.line, [&] { entry.rules.push_back(resolve(rule, op->schema())); });
      }
      if (!section.output_count) continue;
      at_line(source, section.output_count_line,
              [&] { entry.output_count = resolve(*section.output_count, op->schema()); });
    }
  }
}

const Entry* Library::find(const std::string& op) const {
  const auto found = entries_.find(op);
  return found == entries_.end() ? nullptr : &found->second;
}

Library builtin_library(const Registry& registry) {
  Library library;
  for (const auto& [name, text] : library_files()) library.add(text, name, registry);
  return library;
}

Section section_of(const std::string& op, const Inference& inference) {
  Section section{.operators = {{op}}, .output_count = inference.output_count};
  for (const InferredRule& each : inference.rules) section.rules.push_back(each.rule);
  return section;
}

}  // namespace shardcheck::rules
