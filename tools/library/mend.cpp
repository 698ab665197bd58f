#include <array>
#include <utility>

#include "kernels/builtin.h"
#include "library/tool.h"
#include "rules/check.h"
#include "rules/language/parse.h"

namespace shardcheck::library {
namespace {

/// Most rules that fall late do so to an integer that wraps around. The mildest cure comes first.
constexpr std::array kCures = {"promoted is not small_int", "dtype is not small_int",
                               "inputs is not small_int", "inputs is float"};

/// The attacks are those of `shardcheck check --seed N` for each N below this.
constexpr uint64_t kSeeds = 2;

bool falls(const Operator& op, const rules::GeneralRule& rule) {
  for (uint64_t seed = 0; seed < kSeeds; ++seed) {
    const auto verdicts = rules::check_general(
        op, to_string(rule), std::nullopt, {.seed = derive_seed(seed, op.name())}, /*wild=*/true);
    if (verdicts[0].judgement.verdict != Verdict::Holds) return true;
  }
  return false;
}

std::optional<rules::GeneralRule> mended(const Operator& op, const rules::GeneralRule& rule) {
  if (!falls(op, rule)) return rule;
  for (const char* cure : kCures) {
    rules::GeneralRule stricter = rule;
    stricter.guard.push_back(rules::parse_expr(cure));
    if (rules::suits(op.schema(), to_string(stricter)) && !falls(op, stricter)) return stricter;
  }
  return std::nullopt;
}

}  // namespace

rules::Section mend(rules::Section section) {
  const auto op = kernels::builtin_registry().get(section.operators[0].name);
  for (const rules::GeneralRule& rule : std::exchange(section.rules, {})) {
    if (auto sound = mended(*op, rule)) section.rules.push_back(std::move(*sound));
  }
  return section;
}

}  // namespace shardcheck::library
