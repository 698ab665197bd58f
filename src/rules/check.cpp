#include "rules/check.h"

#include <fmt/format.h>

#include <algorithm>
#include <variant>

#include "base/text.h"
#include "base/unique.h"
#include "engine/check.h"
#include "engine/shrink.h"
#include "language/instantiate.h"
#include "language/parse.h"
#include "rules/attack/factors.h"
#include "rules/attack/sweep.h"
#include "search/probe.h"

namespace shardcheck::rules {
namespace {

/// An open rule meets many calls, so each gets this fraction of the trials.
constexpr int kCallsPerTrialCount = 4;
/// Calls to draw for each one that is wanted, since a guard turns many away.
constexpr int kDrawsPerCall = 4;

std::variant<GeneralRule, FactorRule> read(const Schema& schema, std::string_view text) try {
  auto claim = parse_claim(text);
  if (auto* rule = std::get_if<GeneralRule>(&claim)) return resolve(std::move(*rule), schema);
  const auto& rule = std::get<FactorRule>(claim);
  require_room(schema, rule.inputs.size(), rule.outputs.size());
  return claim;
} catch (const SyntaxError& error) {
  throw InputError(fmt::format("the rule '{}', column {}: {}", text, error.column(), error.what()));
}

Counterexample shrunk(const Operator& op, const RuleFamily& family, const Counterexample& found,
                      bool open) {
  const auto still_claimed = [&](const Call& call, const Mesh& mesh, const Rule& rule) {
    const Case instance{call, mesh};
    const auto results = results_of(op, call);
    return results && family.concerns(instance) &&
           std::ranges::count(family.rules(instance, *results), rule) != 0;
  };
  return shrink(op, found, {.open = open, .still_claimed = still_claimed});
}

/// The default meshes, and the others of up to 8 ranks.
std::vector<Mesh> meshes_to_attack(int axes) {
  std::vector<Mesh> meshes = default_meshes(axes);
  if (axes == 1) meshes.insert(meshes.end(), {Mesh{5}, Mesh{6}, Mesh{7}, Mesh{8}});
  if (axes == 2) meshes.insert(meshes.end(), {Mesh{2, 4}, Mesh{4, 2}});
  return meshes;
}

/// Judges families on one call, or on the calls of an open operator, which are drawn once.
class FamilyJudge {
 public:
  FamilyJudge(const Operator& op, const std::optional<Case>& pinned, Settings settings, int axes)
      : op_(op), pinned_(pinned), settings_(std::move(settings)) {
    if (pinned) return;
    const bool given = !settings_.meshes.empty();
    std::erase_if(settings_.meshes, [&](const Mesh& mesh) { return mesh.axes() != axes; });
    if (given && settings_.meshes.empty()) {
      throw InputError(fmt::format("the rule is for a {}-D mesh, and no such mesh is given", axes));
    }
    Settings drawing = settings_;
    if (!given) {
      drawing.meshes = default_meshes(axes);
      settings_.meshes = meshes_to_attack(axes);
    }
    drawing.calls *= kDrawsPerCall;
    drawn_ = draw_cases(op, drawing);
  }

  GeneralJudgement judge(std::string text, const RuleFamily& family) const {
    AttackResult result = pinned_ ? attack_pinned(family) : attack_open(family);
    Judgement judgement{.trials = result.trials};
    if (!result.refutations.empty()) {
      const Counterexample example =
          shrunk(op_, family, result.refutations[0].judgement.counterexample.value(), !pinned_);
      judgement = {example.rule, Verdict::Refuted, result.trials, "", example};
    } else if (result.survived > 0 && result.trials >= settings_.trials) {
      judgement.verdict = Verdict::Holds;
    } else if (result.claimed > 0) {
      judgement.message = result.doubt.empty() ? "too few calls satisfy its guard" : result.doubt;
    } else {
      judgement.message =
          pinned_ ? "it claims nothing of this call: its guard, dimensions or sizes do not fit"
                  : "no call that was drawn satisfies its guard and fits its dimensions";
    }
    judgement.set_aside = result.set_aside;
    return {std::move(text), std::move(judgement), result.survived};
  }

 private:
  AttackResult attack_pinned(const RuleFamily& family) const {
    AttackResult result =
        attack(op_, family, {.drawn = {&*pinned_, 1}, .drawn_calls = 1, .rules_per_call = SIZE_MAX},
               settings_);
    if (result.claimed > 0 || results_of(op_, pinned_->call)) return result;
    return {.claimed = 1, .doubt = check(op_, pinned_->call, pinned_->mesh, {}, settings_).error};
  }

  AttackResult attack_open(const RuleFamily& family) const {
    std::vector<Case> calls;
    std::ranges::copy_if(drawn_, std::back_inserter(calls),
                         [&](const Case& each) { return family.concerns(each); });
    calls.resize(std::min<size_t>(calls.size(), size_t{2} * settings_.calls));
    std::vector<Case> ordered = small_cases(op_.schema(), calls, checks_of(op_));
    ordered.insert(ordered.end(), calls.begin(), calls.end());
    // Those that the guard turns away are still there to be varied.
    ordered.insert(ordered.end(), drawn_.begin(), drawn_.end());
    Settings settings = settings_;
    settings.trials = (settings.trials + kCallsPerTrialCount - 1) / kCallsPerTrialCount;
    std::vector<Mesh> meshes;
    for (const Mesh& mesh : settings.meshes) add_new(meshes, mesh);
    return attack(op_, family,
                  {.drawn = ordered,
                   .seeds = calls,
                   .drawn_calls = static_cast<int>(ordered.size() - drawn_.size()),
                   .varied_calls = 2 * settings_.calls,
                   .swept_meshes = meshes},
                  settings);
  }

  const Operator& op_;
  const std::optional<Case>& pinned_;
  Settings settings_;
  std::vector<Case> drawn_;
};

/// The call on its own mesh if that divides the factor, or else on the first of `others` that does.
Case dividing(const Operator& op, const RuleFamily& factor, const Case& pinned,
              std::span<const Mesh> others) {
  const auto results = others.empty() ? std::nullopt : results_of(op, pinned.call);
  if (!results || !factor.rules(pinned, *results).empty()) return pinned;
  for (const Mesh& mesh : others) {
    Case instance{pinned.call, mesh};
    if (mesh.axes() == 1 && !factor.rules(instance, *results).empty()) return instance;
  }
  return pinned;
}

}  // namespace

bool is_concrete(std::string_view text) try {
  parse_rule(text);
  return true;
} catch (const InputError&) {
  return false;
}

void validate(const Schema& schema, std::string_view text) { read(schema, text); }

bool suits(const Schema& schema, std::string_view text) try {
  const auto required = std::ranges::count_if(schema.parameters, [](const Parameter& parameter) {
    return parameter.type.base == Type::Base::Tensor && !parameter.type.optional;
  });
  return std::visit([&](const auto& rule) { return std::ssize(rule.inputs) >= required; },
                    read(schema, text));
} catch (const InputError&) {
  return false;
}

std::vector<GeneralJudgement> check_general(const Operator& op, std::string_view text,
                                            const std::optional<Case>& pinned,
                                            const Settings& settings) {
  const auto claim = read(op.schema(), text);
  if (const auto* rule = std::get_if<GeneralRule>(&claim)) {
    return {FamilyJudge(op, pinned, settings, axes_of(*rule))
                .judge(to_string(*rule), family_of(*rule, op.schema(), pinned.has_value()))};
  }
  const auto& rule = std::get<FactorRule>(claim);
  const FamilyJudge judge(op, pinned, settings, 1);
  std::vector<GeneralJudgement> judgements;
  for (const std::string& factor : shardable_factors(rule)) {
    const RuleFamily family = family_of(rule, factor);
    std::string label = fmt::format("{}: factor {}", trim(text), factor);
    if (!pinned) {
      judgements.push_back(judge.judge(std::move(label), family));
      continue;
    }
    const std::optional instance = dividing(op, family, *pinned, settings.meshes);
    if (instance->mesh != pinned->mesh) label += " on mesh " + to_string(instance->mesh);
    judgements.push_back(FamilyJudge(op, instance, settings, 1).judge(std::move(label), family));
  }
  if (judgements.empty()) {
    judgements.push_back({std::string(trim(text)), {.message = "it lets no factor be sharded"}});
  }
  return judgements;
}

}  // namespace shardcheck::rules
