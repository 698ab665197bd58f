#include "report/faults.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace shardcheck {
namespace {

/// In the order of `FaultClass`.
constexpr auto kFaultNames = std::to_array<std::string_view>(
    {"wrong values", "wrong gradient", "lost write", "wrong shape or dtype", "stale cache",
     "wrong on non-finite inputs", "raises"});

}  // namespace

std::string_view name_of(FaultClass fault) { return kFaultNames.at(static_cast<size_t>(fault)); }

std::string fault_kind(FaultClass fault, std::string_view form) {
  return fmt::format("{}: {}", name_of(fault), form);
}

FaultClass fault_in(std::string_view kind) {
  const auto* name = std::ranges::find(kFaultNames, kind.substr(0, kind.find(':')));
  return static_cast<FaultClass>(name == kFaultNames.end() ? 0 : name - kFaultNames.begin());
}

Notes replay_options(const JudgedRule& rule) {
  Notes options = {{"reason", std::string(name_of(rule.judgement.counterexample.value().reason))}};
  for (const char* name : {kModeNote, kAfterNote, kStepsNote, kShowsNote}) {
    if (const auto note = rule.notes.find(name); note != rule.notes.end()) options.insert(*note);
  }
  return options;
}

std::string note_of(const JudgedRule& rule, const char* name) {
  const auto note = rule.notes.find(name);
  return note == rule.notes.end() ? "" : note->second;
}

}  // namespace shardcheck
