#include "fuzz.h"
#include "language/parse.h"

/// A rules file that is read prints as text that reads the same.
void shardcheck::fuzz(std::string_view text) {
  unless_refused([&] { return rules::parse_claim(text); });
  const auto sections = unless_refused([&] { return rules::parse_rules_file(text, ""); });
  if (!sections) return;
  for (const rules::Section& section : *sections) {
    const std::string written = to_string(section);
    require(to_string(rules::parse_rules_file(written, "").at(0)) == written);
  }
}
