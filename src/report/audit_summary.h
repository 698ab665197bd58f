#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "report/report.h"
#include "report/views.h"

namespace shardcheck {

/// How an audited system goes wrong, gravest first.
enum class FaultClass : uint8_t { Values, Shapes, StaleCache, NonFinite, Raises };

/// A finding's `kind`: "wrong values: P(sum) -> P(sum)".
std::string fault_kind(FaultClass fault, std::string_view form);

/// The notes of a finding: what the failing calls have in common; "inference_mode", if it needs
/// that; and the arguments of the call that must come before it, as JSON.
inline constexpr const char* kWhenNote = "when";
inline constexpr const char* kModeNote = "mode";
inline constexpr const char* kAfterNote = "after";
/// The note of a missing rule: the general rule of which it is a case.
inline constexpr const char* kGeneralNote = "in general";

/// An audit's report as Markdown that reads as well in a terminal as in a pull request. To
/// keep within about `limit` characters it leaves out examples, and then entries.
std::string audit_summary(const Report& report, const View& view, size_t limit = SIZE_MAX);

}  // namespace shardcheck
