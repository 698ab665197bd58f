#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "report/report.h"

namespace shardcheck {

/// How an audited system goes wrong, gravest first.
enum class FaultClass : uint8_t {
  Values,
  Gradient,
  LostWrite,
  Shapes,
  StaleCache,
  NonFinite,
  Raises,
};

/// A finding's `kind`: "wrong values: P(sum) -> P(sum)".
std::string fault_kind(FaultClass fault, std::string_view form);
/// "wrong values".
std::string_view name_of(FaultClass fault);
/// A kind that this release does not know counts as the gravest.
FaultClass fault_in(std::string_view kind);

/// The notes of a finding: when it happens, and the system's function that decides on the call.
inline constexpr const char* kWhenNote = "when";
inline constexpr const char* kDeciderNote = "decided by";
/// Where a recorded model makes the call.
inline constexpr const char* kSiteNote = "made in";
/// Those that a replay needs: "inference_mode"; the arguments of the call that must come first, as
/// JSON; and a program's steps and the expression that it shows to be wrong.
inline constexpr const char* kModeNote = "mode";
inline constexpr const char* kAfterNote = "after";
inline constexpr const char* kStepsNote = "steps";
inline constexpr const char* kShowsNote = "shows";
/// What it takes to run a counterexample again, as the options of a job.
Notes replay_options(const JudgedRule& rule);
/// The note of a missing rule: the general rule of which it is a case.
inline constexpr const char* kGeneralNote = "in general";

/// Empty if it has no such note.
std::string note_of(const JudgedRule& rule, const char* name);

}  // namespace shardcheck
