#include "audit/plans.h"

#include "base/random.h"

namespace shardcheck::audit {
namespace {

constexpr float kWeightOfAMesh = 4;
/// Of all that the placements do, taken together.
constexpr float kWeightOfACut = 8;
constexpr float kWeightOfADistinction = 16;

/// Bools and bytes each have faults of their own.
char letter_of(DType dtype) {
  if (item_size(dtype) == 1) return static_cast<char>('0' + static_cast<int>(dtype));
  if (is_inexact(dtype)) return is_complex(dtype) ? 'c' : 'f';
  return 'i';
}

}  // namespace

Sample::Sample(const Schema& schema, const Vocabulary& vocabulary, Call bound, const Mesh& mesh)
    : call(std::move(bound)), mesh(mesh) {
  const Traits traits = vocabulary.of_call(call, mesh);
  features = vocabulary.features(traits);
  oddities = vocabulary.oddities(traits).kinds.count();
  for (const auto& [name, value] : call.args) {
    const Type::Base type = schema.find(name)->type.base;
    if (type == Type::Base::Int || type == Type::Base::Bool || type == Type::Base::String) {
      options += to_string(value) + ",";
    }
    if (value.is<DType>()) dtypes += letter_of(value.as<DType>());
    if (value.is<TensorSpec>()) dtypes += letter_of(value.as<TensorSpec>().dtype);
  }
  outline = options;
  for (const TensorSpec* tensor : call.tensors())
    outline += " " + std::to_string(tensor->shape.size());
}

void Plans::add(Plan plan, double price, const std::string& group,
                const Distinctions& distinctions) {
  const Sample& sample = *plan.sample;
  // One oddity may send the system down another path, and so hide what the rest would show. Two
  // halve a plan's appeal.
  const auto oddities = static_cast<float>(sample.oddities);
  const float appeal = 1 / (1 + (oddities * oddities / 4));
  Option option{.price = price};
  const auto note = [&](uint64_t seed, uint64_t id, float weight) {
    option.features.push_back({static_cast<uint32_t>(derive_seed(seed, id)), appeal * weight});
  };
  const std::hash<std::string> hash;
  const uint64_t salt = hash(group);
  for (const Feature& feature : sample.features) note(salt, feature.id, feature.weight);
  uint64_t together = derive_seed(sample.mesh.axes(), sample.mesh.ranks());
  note(salt, together, kWeightOfAMesh);
  for (const Feature& feature : vocabulary_.features(
           vocabulary_.of_placements(sample.call, sample.mesh, plan.rule.inputs))) {
    note(salt, feature.id, feature.weight);
    together = derive_seed(together, feature.id);
  }
  note(salt + 1, together, kWeightOfACut);
  for (const Distinction& distinction : distinctions)
    note(0, hash(distinction.name), kWeightOfADistinction * static_cast<float>(distinction.weight));
  plans_.push_back(std::move(plan));
  options_.push_back(std::move(option));
}

std::vector<Plan> Plans::choose(double budget, size_t least) const {
  std::vector<Plan> chosen;
  for (const size_t index : most_varied(options_, budget, least)) chosen.push_back(plans_[index]);
  return chosen;
}

}  // namespace shardcheck::audit
