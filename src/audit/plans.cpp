#include "audit/plans.h"

#include <algorithm>

#include "base/random.h"
#include "engine/open.h"

namespace shardcheck::audit {
namespace {

constexpr float kWeightOfAFact = 4;
constexpr float kWeightOfAMark = 16;

std::string options_of(const Schema& schema, const Call& call) {
  std::string options;
  for (const Argument& arg : call.args) {
    const Type::Base type = schema.find(arg.name)->type.base;
    if (type == Type::Base::Int || type == Type::Base::Bool || type == Type::Base::String) {
      options += to_string(arg.value) + ",";
    }
  }
  return options;
}

std::string ndims_of(const Call& call) {
  std::string ndims;
  for (const TensorSpec* tensor : call.tensors())
    ndims += " " + std::to_string(tensor->shape.size());
  return ndims;
}

}  // namespace

std::vector<Specimen> draw_specimens(const Operator& op, Subject& subject,
                                     const Settings& settings) {
  std::vector<Specimen> specimens;
  Random random(settings.seed);
  for (Instance& instance : draw_instances(op, settings)) {
    if (instance.call.tensors().empty() || !subject.is_natural(instance.call)) continue;
    // Dispatch costs more with each rank, and most faults show on two.
    const Mesh mesh = settings.meshes.empty()
                          ? random.pick<Mesh>({{2}, {2}, {2}, {2}, {3}, {3}, {4}, {2, 2}})
                          : instance.mesh;
    const Call& call = instance.call;
    const std::string options = options_of(op.schema(), call);
    specimens.push_back({call, mesh, facts_of(op.schema(), call), describe(op.schema(), call),
                         options, options + ndims_of(call)});
  }
  return specimens;
}

Facts Plan::facts() const {
  Facts facts = placement_facts(specimen->call, specimen->mesh, rule.inputs);
  facts.insert(facts.begin(), specimen->facts.begin(), specimen->facts.end());
  return facts;
}

const std::string& Plan::varied_argument() const {
  return std::ranges::mismatch(specimen->call.args, context.after->args).in1->name;
}

void Agenda::add(Plan plan, double price, const std::string& theme, const Marks& marks) {
  const Specimen& specimen = *plan.specimen;
  const std::hash<std::string> hash;
  // One oddity may send the system down another path, and so hide what the rest would show.
  const Description& description = specimen.description;
  const auto oddities = static_cast<float>(description.oddities.count());
  const float appeal = 1 / (1 + (oddities * oddities / 4));
  Option option{.price = price};
  const auto note = [&](uint64_t group, uint64_t id, float weight) {
    option.features.push_back({static_cast<uint32_t>(derive_seed(group, id)), appeal * weight});
  };
  const uint64_t group = hash(theme);
  for (const Feature& feature : description.features) note(group, feature.id, feature.weight);
  uint64_t together = 0;
  for (const std::string& fact : placement_facts(specimen.call, specimen.mesh, plan.rule.inputs)) {
    note(group, hash(fact), kWeightOfAFact);
    together = derive_seed(together, hash(fact));
  }
  note(group, together, 2 * kWeightOfAFact);
  for (const Mark& mark : marks)
    note(0, hash(mark.name), kWeightOfAMark * static_cast<float>(mark.weight));
  plans_.push_back(std::move(plan));
  options_.push_back(std::move(option));
}

std::vector<Plan> Agenda::choose(double budget, size_t least) const {
  std::vector<Plan> chosen;
  for (const size_t index : choose_varied(options_, budget, least)) chosen.push_back(plans_[index]);
  return chosen;
}

}  // namespace shardcheck::audit
