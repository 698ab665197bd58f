#include "audit/plans.h"

#include "base/random.h"
#include "engine/open.h"

namespace shardcheck::audit {
namespace {

constexpr uint64_t kWeightOfAMark = 6;

}  // namespace

std::vector<Specimen> draw_specimens(const Operator& op, const Settings& settings) {
  std::vector<Specimen> specimens;
  Random random(settings.seed);
  for (Instance& instance : draw_instances(op, settings)) {
    if (instance.call.tensors().empty()) continue;
    // Dispatch costs more with each rank, and most faults show on two.
    const Mesh mesh = settings.meshes.empty()
                          ? random.pick<Mesh>({{2}, {2}, {2}, {2}, {3}, {3}, {4}, {2, 2}})
                          : instance.mesh;
    Facts facts = facts_of(op.schema(), instance.call);
    std::vector<Feature> features = features_of(op.schema(), instance.call);
    specimens.push_back({std::move(instance.call), mesh, std::move(facts), std::move(features)});
  }
  return specimens;
}

Facts Plan::facts() const {
  Facts facts = placement_facts(specimen->call, specimen->mesh, rule.inputs);
  facts.insert(facts.begin(), specimen->facts.begin(), specimen->facts.end());
  return facts;
}

void Agenda::add(Plan plan, double price, const std::string& theme,
                 const std::vector<std::string>& marks) {
  const std::hash<std::string> hash;
  Option option{.price = price};
  const uint64_t theme_hash = hash(theme);
  const Specimen& specimen = *plan.specimen;
  for (const Feature& feature : specimen.features) {
    option.features.push_back(derive_seed(theme_hash, feature.id));
  }
  for (const std::string& fact : placement_facts(specimen.call, specimen.mesh, plan.rule.inputs)) {
    option.features.push_back(derive_seed(theme_hash, hash(fact)));
  }
  for (const std::string& mark : marks) {
    for (uint64_t i = 0; i < kWeightOfAMark; ++i) option.features.push_back(hash(mark) + i);
  }
  plans_.push_back(std::move(plan));
  options_.push_back(std::move(option));
}

std::vector<Plan> Agenda::choose(double budget, size_t least) const {
  std::vector<Plan> chosen;
  for (const size_t index : choose_varied(options_, budget, least)) chosen.push_back(plans_[index]);
  return chosen;
}

std::string outline_of(const Call& call) {
  std::string outline;
  for (const Argument& arg : call.args) {
    for_each_leaf(arg.value, [&](const Value& leaf) {
      if (leaf.is<TensorSpec>()) {
        outline += std::to_string(leaf.as<TensorSpec>().shape.size()) + "-d ";
      } else if (!leaf.is<double>()) {
        outline += to_string(leaf) + " ";
      }
    });
    outline += ",";
  }
  return outline;
}

}  // namespace shardcheck::audit
