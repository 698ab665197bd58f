#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace shardcheck {

/// Why a trial, a failure or a whole call did not count toward a verdict.
enum class SetAside : uint8_t {
  FullCallFails,
  NotFinite,
  Undefined,
  EmptyResult,
  NoSplit,
  Declined,
  Rounding,
  Tolerance,
  FlippedDecision,
  OutOfRange,
  NotReproduced,
  NotExamined,
  UnjudgedCall,
  OtherStep,
  NotMet,
};

struct SetAsideName {
  /// In a report's JSON.
  std::string_view key;
  /// What was counted, and a clause that says why it was set aside.
  std::string_view noun;
  std::string_view why;
  /// Whether a reader should hear of it unasked, since a fault could hide there.
  bool is_notable = false;
};

inline constexpr std::array<SetAsideName, 15> kSetAsideNames = {{
    {"full_call_fails", "trial", "the full call fails"},
    {"not_finite", "trial", "the full result is not finite"},
    {"undefined", "trial", "a cast or a reduction is undefined on the values"},
    {"empty_result", "trial", "the full result is empty"},
    {"no_split", "trial", "the Partial shares are mere replicas"},
    {"declined", "trial", "the operator declines these inputs"},
    {"rounding", "failure", "rounding explains the difference"},
    {"tolerance", "failure", "the difference is within rtol and atol", true},
    {"flipped_decision", "failure", "rounding flips a decision", true},
    {"out_of_range", "failure", "a float overflows or underflows"},
    {"not_reproduced", "failure", "the audited system itself does not go wrong there"},
    {"not_examined", "failure", "many like it came first (--samples allows more)", true},
    {"unjudged_call", "call", "nothing could be judged"},
    {"other_step", "failure", "the program goes wrong without this operator too"},
    {"not_met", "failure", "the given placements do not lead to it"},
}};

constexpr const SetAsideName& name_of(SetAside reason) {
  return kSetAsideNames.at(static_cast<size_t>(reason));
}

/// Why a trial does not count, as a sentence with the kernel's `message`, if it has one.
inline std::string why_set_aside(SetAside reason, std::string_view message = "") {
  return std::string(name_of(reason).why) + (message.empty() ? "" : ": ") + std::string(message);
}

/// How many were set aside for each reason.
struct SetAsideCounts {
  std::array<int64_t, kSetAsideNames.size()> counts{};

  int64_t& operator[](SetAside reason) { return counts.at(static_cast<size_t>(reason)); }
  int64_t operator[](SetAside reason) const { return counts.at(static_cast<size_t>(reason)); }

  SetAsideCounts& operator+=(const SetAsideCounts& other) {
    for (size_t i = 0; i < counts.size(); ++i) counts.at(i) += other.counts.at(i);
    return *this;
  }

  /// Calls `visit(name, count)` for each reason that has any.
  template <class Visit>
  void for_each(Visit visit) const {
    for (size_t i = 0; i < counts.size(); ++i) {
      if (counts.at(i) > 0) visit(kSetAsideNames.at(i), counts.at(i));
    }
  }

  bool operator==(const SetAsideCounts&) const = default;
};

}  // namespace shardcheck
