#include "audit/claims.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <set>
#include <span>

#include "base/text.h"
#include "base/unique.h"
#include "search/placements.h"

namespace shardcheck::audit {
namespace {

/// How many of a cause's failing calls a claim is tried on.
constexpr int kMostRetries = 4;
constexpr size_t kMostNamedClaims = 8;

bool is_strided(const Rule& rule) {
  return std::ranges::any_of(std::views::join(rule.inputs),
                             [](const Placement& one) { return one.split_factor > 1; });
}

bool is_plain(const Rule& rule) { return axes_of(rule) == 1 && !is_strided(rule); }

/// Whether such a rule shows at all depends on the seed, since few calls have so many dimensions.
bool shards_rare_dim(const Rule& rule) {
  constexpr int kCommonDims = 4;
  return std::ranges::any_of(rule.inputs, [](const Layout& layout) {
    return layout[0].is_shard() && layout[0].dim >= kCommonDims;
  });
}

/// Whether `other` is as uneven, empty and so on as `failed`, whichever dimension it shards. What
/// the shrunk counterexample does without plays no part.
bool is_as_awkward(const Case& other, const Case& failed, const Counterexample& shrunk) {
  const auto cuts = [](const Case& one) { return Cuts(one.call, one.mesh, one.inputs).kinds; };
  return (cuts(failed) & cuts(case_of(shrunk)) & ~cuts(other)) == 0;
}

std::string list_of(std::vector<Rule> rules) {
  std::ranges::sort(rules, listed_before);
  const size_t named = std::min(rules.size(), kMostNamedClaims);
  const std::string text =
      join(std::span(rules).first(named), "; ", [](const Rule& rule) { return to_string(rule); });
  return named == rules.size() ? text : fmt::format("{}; and {} more", text, rules.size() - named);
}

/// Decides whether the fault behind one finding may be a claim's fault too.
class FaultScope {
 public:
  FaultScope(const Auditor& auditor, const Cause& cause)
      : auditor_(auditor), cause_(cause), shown_(*cause.finding.judgement.counterexample) {}

  /// Takes the claims that the cause covers out of `open`, and names them in its finding.
  JudgedRule take_from(std::vector<const ClaimedRule*>& open, const Vocabulary& vocabulary) const {
    JudgedRule finding = cause_.finding;
    finding.fails = failing_rules();
    if (!finding.fails.empty()) finding.facts = vocabulary.texts(shared_traits(vocabulary));
    std::vector<Rule> covered;
    std::erase_if(open, [&](const ClaimedRule* claim) {
      if (!covers(*claim)) return false;
      const Rule& rule = covered.emplace_back(claim->judgement.rule);
      const std::string form = form_of(claim->example.call, rule, Dims::Kept);
      if (is_plain(rule) && !finding.fails.empty() &&
          std::ranges::count(finding.fails, form) == 0) {
        add_new(finding.may_fail, form);
      }
      return true;
    });
    if (!covered.empty()) finding.notes[kCoversNote] = list_of(std::move(covered));
    return finding;
  }

 private:
  bool covers(const ClaimedRule& claim) const {
    const Suspect& first = cause_.failures.front();
    // A stale cache or a program is the fault of several calls, and of no rule.
    if (!first.context.program.empty()) return false;
    const Rule& rule = claim.judgement.rule;
    const auto is_its = [&](const Suspect& failure) {
      return failure.counterexample.rule == rule && is_real(failure);
    };
    if (std::ranges::any_of(cause_.failures, is_its)) return true;

    // The finding keeps several axes, or strides, only if it cannot do without them.
    const bool is_same_form = shown_.mesh.axes() <= axes_of(rule) &&
                              (is_strided(rule) || !is_strided(shown_.rule)) &&
                              std::ranges::includes(forms_of(claim.example.call, rule),
                                                    forms_of(shown_.call, shown_.rule));
    // What goes wrong with nothing distributed goes wrong under any rule, unless it is a refusal.
    const bool is_everywhere =
        shown_.reason != Reason::Error && std::ranges::all_of(shown_.rule.inputs, is_replicated);
    if (is_same_form || is_everywhere) return !is_spared(rule.inputs);
    // The system does something else than its rules say, so running the rule cannot vouch for it.
    return first.under == Suspect::Under::Dispatch &&
           auditor_.dispatch(claim.example, first.context, kDispatchTrials).counterexample;
  }

  /// The rules for one axis on which the system was seen to fail by this cause.
  std::vector<std::string> failing_rules() const {
    // Dispatch fails under whichever placements it happened to be given.
    if (cause_.failures.front().under == Suspect::Under::Dispatch || !is_plain(shown_.rule))
      return {};
    std::set<std::string> rules = {form_of(shown_.call, shown_.rule, Dims::Kept)};
    for (const Suspect& failure : cause_.failures) {
      const Counterexample& example = failure.counterexample;
      if (failure.under == Suspect::Under::Dispatch || !is_plain(example.rule) ||
          shards_rare_dim(example.rule))
        continue;
      const std::string rule = form_of(example.call, example.rule, Dims::Kept);
      if (!rules.contains(rule) && is_real(failure)) rules.insert(rule);
    }
    return {rules.begin(), rules.end()};
  }

  /// What all its failing calls share.
  Traits shared_traits(const Vocabulary& vocabulary) const {
    Traits shared = vocabulary.traits_of(origin_of(cause_.failures.front().counterexample));
    for (const Suspect& failure : cause_.failures) {
      shared = std::move(shared) & vocabulary.traits_of(origin_of(failure.counterexample));
    }
    return shared;
  }

  /// A table has rows that the system does not claim.
  bool is_real(const Suspect& failure) const {
    const Case placed = origin_of(failure.counterexample);
    return failure.under == Suspect::Under::Dispatch ||
           auditor_.system.ask(placed).claims(placed.inputs);
  }

  /// Whether the system is right under `inputs` on the very calls on which it failed.
  bool is_spared(const Inputs& inputs) const {
    if (follows_an_argument(inputs)) return false;
    int passes = 0;
    for (const Suspect& failure : cause_.failures) {
      const Case failed = origin_of(failure.counterexample);
      const Case placed{failed.call, failed.mesh, inputs};
      if (failed.mesh.axes() != inputs.front().size() || !suits(placed.call, inputs) ||
          !is_as_awkward(placed, failed, shown_) || !auditor_.system.ask(placed).claims(inputs) ||
          !is_real(failure)) {
        continue;
      }
      const int trials = std::max(kScreeningTrials, 2 * failure.trials);
      const Judgement judgement = auditor_.dispatch(placed, failure.context, trials);
      if (judgement.verdict != Verdict::Holds) return false;
      if (++passes == kMostRetries) break;
    }
    return passes > 0;
  }

  /// A fault may follow an argument: with `dim=3` it breaks `S(3)`, and with `dim=0` only `S(0)`.
  /// If few failing calls have the dimension that `inputs` shard, passing on those few proves
  /// nothing.
  bool follows_an_argument(const Inputs& inputs) const {
    std::vector<Inputs> failing;
    bool is_rare = false;
    for (const Suspect& failure : cause_.failures) {
      const Counterexample& example = failure.counterexample;
      if (example.mesh.axes() == 1) add_new(failing, example.rule.inputs);
      is_rare |= !suits(example.call, inputs);
    }
    return failing.size() > 1 && is_rare;
  }

  const Auditor& auditor_;
  const Cause& cause_;
  const Counterexample& shown_;
};

JudgedRule left_open(const ClaimedRule& claim, int trials) {
  Judgement judgement = claim.judgement;
  if (judgement.verdict == Verdict::Refuted) {
    judgement.message = "it failed on local tensors, but not when the system itself was run";
  } else if (judgement.message.empty()) {
    judgement.message = fmt::format("the calls that were drawn gave it only {} of {} trials",
                                    judgement.trials, trials);
  }
  judgement.verdict = Verdict::Inconclusive;
  return {.judgement = std::move(judgement)};
}

}  // namespace

std::vector<JudgedRule> verdicts(const Auditor& auditor, const Vocabulary& vocabulary,
                                 const Claims& claims, const std::vector<Cause>& causes) {
  const Settings& settings = auditor.settings;
  std::vector<const ClaimedRule*> open;
  for (const auto& [text, claim] : claims) {
    const auto is_shown = [&](const Cause& cause) {
      return cause.failures.front().context.program.shows.empty() &&
             cause.finding.judgement.rule == claim.judgement.rule;
    };
    const bool counts = claim.was_asked || claim.has_verdict(settings.trials);
    if (counts && std::ranges::none_of(causes, is_shown)) open.push_back(&claim);
  }
  std::vector<JudgedRule> rules;
  rules.reserve(causes.size() + open.size());
  for (const Cause& cause : causes) {
    rules.push_back(FaultScope(auditor, cause).take_from(open, vocabulary));
  }

  const auto inputs_of = [&](const ClaimedRule& claim) {
    return form_of(claim.example.call, {.inputs = claim.judgement.rule.inputs}, auditor.dims());
  };
  std::set<std::string> settled;
  // What fails only on local tensors does no harm, but a user wants to know of it.
  const bool is_stock = !auditor.are_rules_a_users();
  for (const auto& [text, claim] : claims) {
    if (!claim.has_verdict(settings.trials)) continue;
    if (is_stock || claim.stands(settings.trials) || std::ranges::count(open, &claim) == 0) {
      settled.insert(inputs_of(claim));
    }
  }
  for (const ClaimedRule* claim : open) {
    const Judgement& judgement = claim->judgement;
    if (claim->stands(settings.trials)) {
      rules.push_back({.judgement = {judgement.rule, Verdict::Holds, judgement.trials}});
    } else if (claim->was_asked && is_plain(judgement.rule) &&
               settled.insert(inputs_of(*claim)).second) {
      rules.push_back(left_open(*claim, settings.trials));
    }
  }
  return rules;
}

}  // namespace shardcheck::audit
