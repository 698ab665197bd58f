#include "audit/program_plans.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/unique.h"
#include "search/placements.h"

namespace shardcheck::audit {
namespace {

using Stage = Offer::Stage;
using Steps = std::vector<Program::Step>;

/// What may be spent for each call asked for, in the units of `Prices`. An operator that only lays
/// tensors out has all its faults in placements and programs.
constexpr double kProgramBudget = 3.5;
constexpr double kLayoutProgramBudget = 16;
constexpr double kSweepBudget = 36;
constexpr size_t kLeastPrograms = 12;
constexpr int kMostSweptAxes = 2;

/// Each step is planned alone on this many calls that the system handles alike.
constexpr int kCallsOfAHandling = 2;
constexpr int kDrawsOfAPlacement = 2;
constexpr double kAppealOfAPair = 0.25;
constexpr double kAppealWithoutShards = 0.6;
/// A model's data are seldom any other Partial than a sum, and its indices none at all.
constexpr double kAppealOfRarePartial = 0.2;

/// A place in a program, and the chance that a step fills it. One step that the system refuses
/// wastes the others, so programs are short.
struct Slot {
  Stage stage;
  double chance;
};
constexpr auto kSlots = std::to_array<Slot>({{Stage::Setting, 0.3},
                                             {Stage::Before, 0.6},
                                             {Stage::After, 0.7},
                                             {Stage::After, 0.3},
                                             {Stage::Ending, 0.55}});

/// The first ending on offer, which is the plainest backward pass.
Steps with_ending(Steps steps, std::span<const Offer> offers) {
  const auto ending = std::ranges::find(offers, Stage::Ending, &Offer::stage);
  if (ending != offers.end()) steps.push_back(ending->step);
  return steps;
}

/// No step, and each step alone. What comes before the call may show only in the backward pass.
std::vector<Steps> basic_programs(std::span<const Offer> offers) {
  std::vector<Steps> programs = {{}};
  for (const auto& [step, stage] : offers) {
    programs.push_back({step});
    if (stage <= Stage::Before) add_new(programs, with_ending({step}, offers));
  }
  return programs;
}

/// A backward pass. Another kind of mesh changes where shards lie, so those meet each setting too.
std::vector<Steps> swept_programs(const Plan& plan, std::span<const Offer> offers) {
  std::vector<Steps> programs = {with_ending({}, offers)};
  if (std::ranges::any_of(plan.rule.inputs, has_partial)) return programs;
  for (const auto& [step, stage] : offers) {
    if (stage == Stage::Setting) programs.push_back({step});
  }
  return programs;
}

bool has_rare_partial(const Plan& plan) {
  const auto is_usual = [](const TensorSpec* tensor, const Layout& layout) {
    return !has_partial(layout) || (is_float(tensor->dtype) && with_sums({layout})[0] == layout);
  };
  return !std::ranges::equal(plan.sample->call.tensors(), plan.rule.inputs, is_usual);
}

/// How several axes cut each input.
std::string cuts_of(const Plan& plan) {
  std::string cuts;
  for (size_t input = 0; const TensorSpec* tensor : plan.sample->call.tensors()) {
    const Layout& layout = plan.rule.inputs[input++];
    const unsigned kinds = Cuts::of(tensor->shape, layout, plan.sample->mesh);
    cuts += has_shard(layout) ? std::to_string(kinds & ~Cuts::kEmpty) : "-";
  }
  return cuts;
}

}  // namespace

std::vector<Plan> ProgramPlanner::sweep(std::span<const Sample> samples) {
  const auto count = std::min<size_t>(auditor_.system.abilities().swept_calls, samples.size());
  std::vector<Mesh> meshes = auditor_.settings.meshes;
  if (meshes.empty()) meshes = {{2}, {3}, {2, 2}};
  std::erase_if(meshes, [](const Mesh& mesh) { return mesh.axes() > kMostSweptAxes; });
  Plans plans(vocabulary_);
  for (const Sample& first : samples.first(count)) {
    for (const Mesh& mesh : meshes) {
      const Sample& sample = swept_.emplace_back(auditor_.schema(), vocabulary_, first.call, mesh);
      for (Rule& rule : nested(first.rows, mesh)) {
        Plan plan{&sample, std::move(rule)};
        const auto offers = auditor_.system.steps(plan.placed());
        if (!offers) continue;
        for (Steps& steps : swept_programs(plan, *offers)) {
          const Distinctions distinctions = {{to_string(plan.rule) + to_string(steps)}};
          plan.context.program = {.steps = std::move(steps), .shows = kAllThatIsSeen};
          plans.add(plan, price_of(plan), "", distinctions);
        }
      }
    }
  }
  return plans.choose(kSweepBudget * auditor_.settings.calls);
}

std::vector<Plan> ProgramPlanner::around(std::span<const Plan> placed) {
  const bool only_lays_out = auditor_.system.abilities().swept_calls > 0;
  Plans plans(vocabulary_);
  std::map<std::string, int> met;
  for (const Plan& plan : placed) {
    const auto offers = auditor_.system.steps(plan.placed());
    if (!offers) continue;
    const std::string handling = handling_of(plan) + (only_lays_out ? plan.sample->options : "");
    std::vector<Steps> basic = {{}};
    if (++met[handling] <= kCallsOfAHandling) basic = basic_programs(*offers);
    for (Steps& steps : basic) add(plans, plan, std::move(steps), handling);
    for (int i = 0; i < kDrawsOfAPlacement; ++i) add(plans, plan, draw(*offers), "");
  }
  const double each = only_lays_out ? kLayoutProgramBudget : kProgramBudget;
  return plans.choose(each * auditor_.settings.calls, kLeastPrograms);
}

std::string ProgramPlanner::handling_of(const Plan& plan) const {
  const Sample& sample = *plan.sample;
  if (sample.mesh.axes() > 1) return cuts_of(plan);
  std::string form = form_of(sample.call, plan.rule);
  if (auditor_.rules() == Abilities::Rules::Derived) return form;
  const Answer answer = auditor_.system.ask(plan.placed());
  if (answer.kind != Answer::Kind::Rule) return form;
  return redistribution(plan.rule.inputs, answer.rule.inputs) + form_of(sample.call, answer.rule);
}

Steps ProgramPlanner::draw(std::span<const Offer> offers) {
  Steps program;
  for (const auto& [stage, chance] : kSlots) {
    Steps steps;
    for (const Offer& offer : offers) {
      if (offer.stage == stage) steps.push_back(offer.step);
    }
    if (!steps.empty() && random_.unit() < chance) add_new(program, random_.pick(steps));
  }
  return program;
}

void ProgramPlanner::add(Plans& plans, Plan plan, Steps steps, const std::string& handling) const {
  const Sample& sample = *plan.sample;
  const Inputs& inputs = plan.rule.inputs;
  double usual = std::ranges::any_of(inputs, has_shard) ? 1 : kAppealWithoutShards;
  if (has_rare_partial(plan)) usual = kAppealOfRarePartial;
  Distinctions distinctions;
  if (!handling.empty()) {
    const std::string own = to_string(steps) + "|";
    // The call alone is cheap, and shows the most.
    const double alone = steps.empty() ? 1 : kAppealOfAPair;
    distinctions = {{own, usual},
                    {own + handling, usual},
                    {own + form_of(sample.call, plan.rule, Dims::Kept), usual * alone},
                    {own + sample.options, usual * kAppealOfAPair}};
    if (steps.empty()) distinctions.push_back({handling + sample.options, usual});
  }
  for (const Program::Step& step : steps) {
    distinctions.push_back({step.name});
    for (const Program::Step& other : std::span<const Program::Step>(steps.data(), &step))
      distinctions.push_back({other.name + step.name, usual * kAppealOfAPair});
  }
  plan.context.program = {.steps = std::move(steps), .shows = kAllThatIsSeen};
  const double price = price_of(plan);
  plans.add(std::move(plan), price, "", distinctions);
}

/// Two steps are about as dear as the call.
double ProgramPlanner::price_of(const Plan& plan) const {
  return auditor_.dispatch_price(plan.placed(), kDispatchTrials) *
         (1 + (static_cast<double>(plan.context.program.steps.size()) / 2));
}

}  // namespace shardcheck::audit
