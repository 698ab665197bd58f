#include "rules/check.h"

#include <fmt/format.h>

#include <algorithm>
#include <variant>

#include "base/text.h"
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

Judgement verdict_on(const Operator& op, const RuleFamily& family, const AttackResult& result,
                     bool open, int trials) {
  Judgement judgement{.trials = result.trials};
  if (!result.refutations.empty()) {
    const Counterexample example = shrunk(op, family, result.refutations[0], open);
    judgement = {example.rule, Verdict::Refuted, result.trials, "", example};
  } else if (result.survived > 0 && result.trials >= trials) {
    judgement.verdict = Verdict::Holds;
  } else if (result.claimed > 0) {
    judgement.message = result.doubt.empty() ? "too few calls satisfy its guard" : result.doubt;
  } else {
    judgement.message =
        open ? "no call that was drawn satisfies its guard and fits its dimensions"
             : "it claims nothing of this call: its guard, dimensions or sizes do not fit";
  }
  judgement.set_aside = result.set_aside;
  return judgement;
}

AttackResult attack_pinned(const Operator& op, const RuleFamily& family, const Case& pinned,
                           const Settings& settings) {
  AttackResult result = attack(
      op, family, {.drawn = {&pinned, 1}, .drawn_calls = 1, .rules_per_call = SIZE_MAX}, settings);
  if (result.claimed > 0 || results_of(op, pinned.call)) return result;
  return {.claimed = 1, .doubt = check(op, pinned.call, pinned.mesh, {}, settings).error};
}

AttackResult attack_open(const Operator& op, const RuleFamily& family, std::span<const Case> drawn,
                         Settings settings) {
  std::vector<Case> calls;
  std::ranges::copy_if(drawn, std::back_inserter(calls),
                       [&](const Case& each) { return family.concerns(each); });
  calls.resize(std::min<size_t>(calls.size(), size_t{2} * settings.calls));
  std::vector<Case> ordered = small_cases(op.schema(), calls, checks_of(op));
  ordered.insert(ordered.end(), calls.begin(), calls.end());
  // Those that the guard turns away are still there to be varied.
  ordered.insert(ordered.end(), drawn.begin(), drawn.end());
  settings.trials = (settings.trials + kCallsPerTrialCount - 1) / kCallsPerTrialCount;
  return attack(op, family,
                {.drawn = ordered,
                 .seeds = calls,
                 .drawn_calls = static_cast<int>(ordered.size() - drawn.size()),
                 .varied_calls = 2 * settings.calls,
                 .sweeps = true},
                settings);
}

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
  const auto* general = std::get_if<GeneralRule>(&claim);
  Settings open = settings;
  std::vector<Case> drawn;
  if (!pinned) {
    const int axes = general != nullptr ? axes_of(*general) : 1;
    open.meshes = meshes_for(trim(text), axes, settings.meshes);
    Settings drawing = open;
    drawing.calls *= kDrawsPerCall;
    drawn = draw_cases(op, drawing);
    // Attacks go on from the default meshes to the others of up to 8 ranks.
    if (settings.meshes.empty() && axes == 1)
      open.meshes.insert(open.meshes.end(), {{5}, {6}, {7}, {8}});
    if (settings.meshes.empty() && axes == 2)
      open.meshes.insert(open.meshes.end(), {{2, 4}, {4, 2}});
  }
  const auto judge = [&](const RuleFamily& family, const std::optional<Case>& on) {
    const AttackResult result =
        on ? attack_pinned(op, family, *on, settings) : attack_open(op, family, drawn, open);
    return verdict_on(op, family, result, !on, settings.trials);
  };
  if (general != nullptr) {
    return {
        {to_string(*general), judge(family_of(*general, op.schema(), pinned.has_value()), pinned)}};
  }
  const auto& rule = std::get<FactorRule>(claim);
  std::vector<GeneralJudgement> judgements;
  for (const std::string& factor : shardable_factors(rule)) {
    const RuleFamily family = family_of(rule, factor, op);
    std::string label = fmt::format("{}: factor {}", trim(text), factor);
    std::optional<Case> instance;
    if (pinned) {
      instance = dividing(op, family, *pinned, settings.meshes);
      if (instance->mesh != pinned->mesh) label += " on mesh " + to_string(instance->mesh);
    }
    judgements.push_back({std::move(label), judge(family, instance)});
  }
  if (judgements.empty()) {
    judgements.push_back({std::string(trim(text)), {.message = "it lets no factor be sharded"}});
  }
  return judgements;
}

}  // namespace shardcheck::rules
