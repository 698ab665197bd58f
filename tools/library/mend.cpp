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

/// The first verdict that is not `Holds`.
std::optional<Judgement> objection(const Operator& op, const std::string& rule) {
  for (uint64_t seed = 0; seed < kSeeds; ++seed) {
    const auto verdicts = rules::check_general(
        op, rule, std::nullopt, {.seed = derive_seed(seed, op.name())}, /*wild=*/true);
    if (verdicts[0].judgement.verdict != Verdict::Holds) return verdicts[0].judgement;
  }
  return std::nullopt;
}

bool keeps_out(const Operator& op, const std::string& rule, const Counterexample& example) {
  const auto verdicts = rules::check_general(op, rule, Instance{example.call, example.mesh}, {});
  return verdicts[0].judgement.verdict == Verdict::Inconclusive;
}

std::optional<rules::GeneralRule> mended(const Operator& op, const rules::GeneralRule& rule) {
  const auto fault = objection(op, to_string(rule));
  if (!fault) return rule;
  if (!fault->counterexample) return std::nullopt;
  for (const char* cure : kCures) {
    rules::GeneralRule stricter = rule;
    stricter.guard.push_back(rules::parse_expr(cure));
    const std::string text = to_string(stricter);
    // Another guard meets other calls, so it may survive by luck and cure nothing.
    if (rules::suits(op.schema(), text) && keeps_out(op, text, *fault->counterexample) &&
        !objection(op, text))
      return stricter;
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
