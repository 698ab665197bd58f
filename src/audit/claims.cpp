#include "audit/claims.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "audit/candidates.h"
#include "audit/experiments.h"
#include "base/text.h"

namespace shardcheck::audit {
namespace {

/// How many of a cause's failing calls a claim is tried on.
constexpr int kMostRetries = 4;
constexpr size_t kMostNamedClaims = 8;

Placed placed_in(const Suspect& failure) {
  const Counterexample& example = failure.counterexample;
  return {example.origin.value_or(example.call), example.mesh, example.rule.inputs};
}

bool is_strided(const Rule& rule) {
  return std::ranges::any_of(rule.inputs, [](const Layout& layout) {
    return std::ranges::any_of(layout, [](const Placement& one) { return one.split_factor > 1; });
  });
}

/// Whether `other` is as uneven, empty and so on as `failed`, whichever dimension it shards.
bool is_as_awkward(const Placed& other, const Placed& failed) {
  Facts facts = placement_facts(failed.call, failed.mesh, failed.inputs);
  std::erase_if(facts, [](const std::string& fact) { return fact.starts_with("dimension "); });
  return has_facts(placement_facts(other.call, other.mesh, other.inputs), facts);
}

/// Decides whether the fault behind one finding may be a claim's fault too.
class Reach {
 public:
  Reach(const Operator& op, Subject& subject, const Cause& cause, const Settings& settings)
      : op_(op), subject_(subject), cause_(cause), settings_(settings) {}

  bool covers(const Claim& claim) const {
    const Suspect& first = cause_.failures.front();
    // A stale cache is the fault of two calls, and of no rule.
    if (first.context.after) return false;
    const Rule& rule = claim.judgement.rule;
    const auto is_its = [&](const Suspect& failure) {
      return failure.counterexample.rule == rule && is_real(failure);
    };
    if (std::ranges::any_of(cause_.failures, is_its)) return true;

    const Counterexample& shown = *cause_.finding.judgement.counterexample;
    // The finding keeps several axes, or strides, only if it cannot do without them.
    const bool is_kin =
        shown.mesh.axes() <= axes_of(rule) && (is_strided(rule) || !is_strided(shown.rule)) &&
        has_facts(forms_of(claim.example.call, rule), forms_of(shown.call, shown.rule));
    // What goes wrong with nothing distributed goes wrong under any rule, unless it is a refusal.
    const bool is_everywhere =
        shown.reason != Reason::Error && std::ranges::all_of(shown.rule.inputs, is_replicated);
    if (is_kin || is_everywhere) return !is_spared(rule.inputs);
    // The subject does something else than its rules say, so the rule lane cannot vouch for it.
    return first.lane == Suspect::Lane::Dispatch &&
           dispatch(claim.example, first.context, kDispatchTrials).counterexample;
  }

 private:
  /// A table has rows that the subject does not claim.
  bool is_real(const Suspect& failure) const {
    const Placed placed = placed_in(failure);
    return failure.lane == Suspect::Lane::Dispatch || subject_.ask(placed).claims(placed.inputs);
  }

  /// Whether the subject is right under `inputs` on the very calls on which it failed.
  bool is_spared(const Inputs& inputs) const {
    if (moves_with_the_call(inputs)) return false;
    int passes = 0;
    for (const Suspect& failure : cause_.failures) {
      const Placed failed = placed_in(failure);
      const Placed placed{failed.call, failed.mesh, inputs};
      if (failed.mesh.axes() != inputs.front().size() || !suits(placed.call, inputs) ||
          !is_as_awkward(placed, failed) || !subject_.ask(placed).claims(inputs) ||
          !is_real(failure)) {
        continue;
      }
      const int trials = std::max(kScreeningTrials, 2 * failure.trials);
      const Judgement judgement = dispatch(placed, failure.context, trials);
      if (judgement.verdict != Verdict::Holds) return false;
      if (++passes == kMostRetries) break;
    }
    return passes > 0;
  }

  /// A fault that shows under several rules may follow an argument such as `dim`. It may then reach
  /// a dimension that few of the calls have, although it spares that dimension on those few.
  bool moves_with_the_call(const Inputs& inputs) const {
    std::vector<Inputs> failing;
    bool is_rare = false;
    for (const Suspect& failure : cause_.failures) {
      const Counterexample& example = failure.counterexample;
      if (example.mesh.axes() == 1) add_new(failing, example.rule.inputs);
      is_rare |= !suits(example.call, inputs);
    }
    return failing.size() > 1 && is_rare;
  }

  Judgement dispatch(const Placed& placed, const Context& context, int trials) const {
    return probe(op_, subject_, placed, context, settings_, trials);
  }

  const Operator& op_;
  Subject& subject_;
  const Cause& cause_;
  const Settings& settings_;
};

std::string list_of(std::vector<Rule> rules) {
  std::ranges::sort(rules, listed_before);
  const size_t named = std::min(rules.size(), kMostNamedClaims);
  const std::string text =
      join(std::span(rules).first(named), "; ", [](const Rule& rule) { return to_string(rule); });
  return named == rules.size() ? text : fmt::format("{}; and {} more", text, rules.size() - named);
}

}  // namespace

void Claims::tally(const Call& call, const Mesh& mesh, const Judgement& judgement) {
  Claim& claim = claims_[to_string(judgement.rule)];
  if (judgement.trials >= claim.judgement.trials) {
    claim.example = {call, mesh, judgement.rule.inputs};
  }
  claim.judgement.rule = judgement.rule;
  claim.judgement.trials += judgement.trials;
  if (judgement.counterexample) claim.judgement.verdict = Verdict::Refuted;
}

int Claims::trials_of(const Rule& rule) const {
  const auto claim = claims_.find(to_string(rule));
  return claim == claims_.end() ? 0 : claim->second.judgement.trials;
}

std::vector<Claim> Claims::unrefuted(int trials) const {
  std::vector<Claim> found;
  for (const auto& [text, claim] : claims_) {
    if (claim.judgement.verdict != Verdict::Refuted && claim.judgement.trials >= trials) {
      found.push_back(claim);
    }
  }
  return found;
}

std::vector<JudgedRule> Claims::settle(const Operator& op, Subject& subject,
                                       std::vector<Cause> causes, const Settings& settings) const {
  std::vector<const Claim*> open;
  for (const auto& [text, claim] : claims_) {
    const auto is_shown = [&](const Cause& cause) {
      return cause.finding.judgement.rule == claim.judgement.rule;
    };
    const bool is_decided =
        claim.judgement.verdict == Verdict::Refuted || claim.judgement.trials >= settings.trials;
    if (is_decided && std::ranges::none_of(causes, is_shown)) open.push_back(&claim);
  }
  std::vector<JudgedRule> rules;
  for (Cause& cause : causes) {
    const Reach reach(op, subject, cause, settings);
    std::vector<Rule> covered;
    std::erase_if(open, [&](const Claim* claim) {
      const bool is_covered = reach.covers(*claim);
      if (is_covered) covered.push_back(claim->judgement.rule);
      return is_covered;
    });
    if (!covered.empty()) cause.finding.notes[kCoversNote] = list_of(std::move(covered));
    rules.push_back(std::move(cause.finding));
  }
  for (const Claim* claim : open) {
    if (claim->judgement.verdict == Verdict::Refuted) continue;
    rules.push_back({.judgement = claim->judgement});
    rules.back().judgement.verdict = Verdict::Holds;
  }
  return rules;
}

}  // namespace shardcheck::audit
