#include "calls/crashes.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

namespace shardcheck {
namespace {

/// Two calls have much in common by chance.
constexpr int kCrashesOfAPattern = 3;

/// A kernel with a buffer of fixed size crashes on all that is past some bound.
void add_bounds(std::set<std::string>& traits, const std::string& name, int64_t count) {
  for (int64_t bound = 1; bound <= count; bound += 1 + (bound / 8)) {
    traits.insert(fmt::format("{} is at least {}", name, bound));
  }
}

void add_traits(std::set<std::string>& traits, const std::string& name, const TensorSpec& tensor) {
  const Shape& shape = tensor.shape;
  traits.insert(fmt::format("{} is {}", name, to_string(tensor.dtype)));
  traits.insert(fmt::format("{} is {}", name, is_inexact(tensor.dtype) ? "inexact" : "exact"));
  traits.insert(fmt::format("{} has {} dimensions", name, shape.size()));
  add_bounds(traits, name + ".ndim", shape.size());
  add_bounds(traits, name + ".numel", numel(shape));
  for (int dim = 0; dim < shape.size(); ++dim) {
    traits.insert(fmt::format("{} has a size of {}", name, shape[dim]));
    for (const int position : {dim, dim - shape.size()}) {
      traits.insert(fmt::format("{}[{}] is {}", name, position, shape[dim]));
      traits.insert(fmt::format("{}[{}] % 2 is {}", name, position, shape[dim] % 2));
      add_bounds(traits, fmt::format("{}[{}]", name, position), shape[dim]);
    }
  }
}

}  // namespace

CrashPatterns::Traits CrashPatterns::traits_of(const Call& call) {
  Traits traits;
  for (const Argument& arg : call.args) {
    int item = 0;
    for_each_leaf(arg.value, [&](const Value& leaf) {
      const std::string name = fmt::format("{}#{}", arg.name, item++);
      traits.insert(name + " is " + to_string(leaf));
      if (leaf.is<TensorSpec>()) add_traits(traits, name, leaf.as<TensorSpec>());
      if (leaf.is_number() && leaf.number() < 0) traits.insert(arg.name + " is negative");
    });
    traits.insert(fmt::format("{} has {} items", arg.name, item));
  }
  return traits;
}

bool CrashPatterns::has_succeeded_with(const Traits& traits) const {
  return std::ranges::any_of(
      successes_, [&](const Traits& success) { return std::ranges::includes(success, traits); });
}

void CrashPatterns::note_crash(const Call& call) {
  Traits traits = traits_of(call);
  for (Pattern& pattern : patterns_) {
    Traits shared;
    std::ranges::set_intersection(pattern.traits, traits, std::inserter(shared, shared.end()));
    if (has_succeeded_with(shared)) continue;
    pattern = {std::move(shared), pattern.crashes + 1};
    return;
  }
  patterns_.push_back({std::move(traits)});
}

void CrashPatterns::note_success(const Call& call) {
  const Traits& traits = *successes_.insert(traits_of(call)).first;
  std::erase_if(patterns_, [&](const Pattern& pattern) {
    return std::ranges::includes(traits, pattern.traits);
  });
}

bool CrashPatterns::predicts_crash(const Call& call) const {
  const Traits traits = traits_of(call);
  return std::ranges::any_of(patterns_, [&](const Pattern& pattern) {
    return pattern.crashes >= kCrashesOfAPattern && std::ranges::includes(traits, pattern.traits);
  });
}

}  // namespace shardcheck
