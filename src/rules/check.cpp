#include "rules/check.h"

#include <fmt/format.h>

#include <algorithm>
#include <variant>

#include "base/text.h"
#include "engine/check.h"
#include "engine/shrink.h"
#include "rules/attack/factor_thesis.h"
#include "rules/language/instantiate.h"
#include "rules/language/parse.h"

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

Counterexample shrunk(const Operator& op, const Thesis& thesis, const Counterexample& found,
                      bool open) {
  const auto still_claimed = [&](const Call& call, const Mesh& mesh, const Rule& rule) {
    const Instance instance{call, mesh};
    const auto results = results_of(op, call);
    return results && thesis.concerns(instance) &&
           std::ranges::count(thesis.rules(instance, *results), rule) != 0;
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

/// Judges theses on one call, or on the calls of an open operator, which are drawn once.
class Trier {
 public:
  Trier(const Operator& op, const std::optional<Instance>& pinned, Settings settings, int axes)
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
    drawn_ = draw_instances(op, drawing);
  }

  GeneralJudgement judge(std::string text, const Thesis& thesis, const Reach& reach) const {
    Outcome outcome = pinned_ ? attack_pinned(thesis) : attack_open(thesis, reach);
    Judgement judgement{.trials = outcome.trials};
    if (!outcome.refutations.empty()) {
      const Counterexample example =
          shrunk(op_, thesis, outcome.refutations[0].judgement.counterexample.value(), !pinned_);
      judgement = {example.rule, Verdict::Refuted, outcome.trials, "", example};
    } else if (outcome.survived > 0 && outcome.trials >= settings_.trials) {
      judgement.verdict = Verdict::Holds;
    } else if (outcome.claimed > 0) {
      judgement.message = outcome.doubt.empty() ? "too few calls satisfy its guard" : outcome.doubt;
    } else {
      judgement.message =
          pinned_ ? "it claims nothing of this call: its guard, dimensions or sizes do not fit"
                  : "no call that was drawn satisfies its guard and fits its dimensions";
    }
    judgement.set_aside = outcome.set_aside;
    return {std::move(text), std::move(judgement), outcome.survived};
  }

 private:
  Outcome attack_pinned(const Thesis& thesis) const {
    Outcome outcome =
        attack(op_, thesis, {.drawn = {&*pinned_, 1}, .drawn_calls = 1, .rules_per_call = SIZE_MAX},
               settings_);
    if (outcome.claimed > 0 || results_of(op_, pinned_->call)) return outcome;
    return {.claimed = 1, .doubt = check(op_, pinned_->call, pinned_->mesh, {}, settings_).error};
  }

  Outcome attack_open(const Thesis& thesis, const Reach& reach) const {
    std::vector<Instance> calls;
    std::ranges::copy_if(drawn_, std::back_inserter(calls),
                         [&](const Instance& each) { return thesis.concerns(each); });
    calls.resize(std::min<size_t>(calls.size(), size_t{2} * settings_.calls));
    std::vector<Instance> ordered = small_instances(op_.schema(), calls);
    ordered.insert(ordered.end(), calls.begin(), calls.end());
    // Those that the guard turns away are still there to be varied.
    ordered.insert(ordered.end(), drawn_.begin(), drawn_.end());
    Settings settings = settings_;
    settings.trials = (settings.trials + kCallsPerTrialCount - 1) / kCallsPerTrialCount;
    std::vector<Mesh> meshes;
    for (const Mesh& mesh : settings.meshes) {
      if (std::ranges::count(meshes, mesh) == 0) meshes.push_back(mesh);
    }
    return attack(op_, thesis,
                  {.drawn = ordered,
                   .seeds = calls,
                   .drawn_calls = static_cast<int>(ordered.size() - drawn_.size()),
                   .varied_calls = 2 * settings_.calls,
                   .reach = reach,
                   .swept_meshes = meshes},
                  settings);
  }

  const Operator& op_;
  const std::optional<Instance>& pinned_;
  Settings settings_;
  std::vector<Instance> drawn_;
};

/// The call on its own mesh if that divides the factor, or else on the first of `others` that does.
Instance dividing(const Operator& op, const Thesis& factor, const Instance& pinned,
                  std::span<const Mesh> others) {
  const auto results = others.empty() ? std::nullopt : results_of(op, pinned.call);
  if (!results || !factor.rules(pinned, *results).empty()) return pinned;
  for (const Mesh& mesh : others) {
    Instance instance{pinned.call, mesh};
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
                                            const std::optional<Instance>& pinned,
                                            const Settings& settings, bool wild) {
  const auto claim = read(op.schema(), text);
  if (const auto* rule = std::get_if<GeneralRule>(&claim)) {
    const Reach reach{wild, landmarks_of(*rule)};
    return {Trier(op, pinned, settings, axes_of(*rule))
                .judge(to_string(*rule), thesis_of(*rule, op.schema(), pinned.has_value()), reach)};
  }
  const auto& rule = std::get<FactorRule>(claim);
  const Trier trier(op, pinned, settings, 1);
  std::vector<GeneralJudgement> judgements;
  for (const std::string& factor : shardable_factors(rule)) {
    const Thesis thesis = thesis_of(rule, factor);
    std::string label = fmt::format("{}: factor {}", trim(text), factor);
    if (!pinned) {
      judgements.push_back(trier.judge(std::move(label), thesis, {wild}));
      continue;
    }
    const std::optional instance = dividing(op, thesis, *pinned, settings.meshes);
    if (instance->mesh != pinned->mesh) label += " on mesh " + to_string(instance->mesh);
    judgements.push_back(Trier(op, instance, settings, 1).judge(std::move(label), thesis, {wild}));
  }
  if (judgements.empty()) {
    judgements.push_back({std::string(trim(text)), {.message = "it lets no factor be sharded"}});
  }
  return judgements;
}

}  // namespace shardcheck::rules
