#include <algorithm>
#include <iterator>
#include <set>

#include "base/choices.h"
#include "engine/discovery/survivors.h"

namespace shardcheck {
namespace {

using Layouts = std::vector<Layout>;

Layouts on_one_axis(std::span<const Placement> placements) {
  Layouts layouts;
  for (const Placement& placement : placements) layouts.push_back({placement});
  return layouts;
}

/// Finds the survivors in three stages, each of which rules out only what cannot hold:
///
/// 1. Shard patterns, with R elsewhere. A rank may hold the whole of a Partial, so a pattern that
///    fails on shapes or is rejected also fails with Partials in the place of R.
/// 2. Sums and products among a pattern's other inputs. These can hold in pairs and not alone.
/// 3. Averages, minima and maxima, one input at a time. Replicas are a valid split under these, so
///    a rule with one more of them holds only if the rule with R in its place does.
class AxisSearch {
 public:
  AxisSearch(TrialRunner& runner, const Settings& settings)
      : runner_(runner),
        settings_(settings),
        inputs_(runner.pinned().call().tensors()),
        sized_(runner.pinned().op().has_output_sizes(runner.pinned().call(), runner.results())) {
    for (size_t output = 0; output < runner.results().size(); ++output) {
      const Tensor& result = runner.results()[output];
      // Nothing could refute a Partial on values that the operator leaves open.
      options_.push_back(
          layouts_for(result.ndim(), result.dtype(), runner.pinned().specifies(output)));
    }
  }

  Survivors run() && {
    if (settings_.shortcuts) {
      for (const Rule& pattern : viable_patterns()) try_sums(pattern);
      grow();
    } else {
      for_each_combination(/*with_partials=*/true, 1, [&](const Layouts& all) { try_inputs(all); });
    }
    if (settings_.rewrites) {
      const PinnedCall& pinned = runner_.pinned();
      for (const Scheme& scheme : pinned.op().schemes(pinned.call())) {
        try_inputs(on_one_axis(scheme.inputs), scheme.rewrite);
      }
    }
    return std::move(search_);
  }

 private:
  Layouts layouts_for(int ndim, DType dtype, bool with_partials) const {
    std::span<const Reduction> kinds = settings_.partials;
    if (!with_partials || (dtype == DType::Bool && !settings_.bool_partials)) kinds = {};
    return on_one_axis(placements_among(ndim, dtype, kinds));
  }

  /// Returns whether the rule's shapes are viable.
  bool try_out(const Rule& rule) {
    OutputOptions options = options_;
    if (sized_) {
      std::erase_if(options[0], [&](const Layout& layout) {
        return rule.outputs[0] ? layout != *rule.outputs[0] : has_shard(layout);
      });
    }
    return search_.try_out(runner_, rule, std::move(options));
  }

  /// Tries one rule, or where the output's sizes are an argument one more for each way to shard it.
  /// Returns those whose shapes are viable.
  std::vector<Rule> try_inputs(const Layouts& inputs, const std::string& rewrite = {}) {
    std::vector<Rule> viable;
    Rule rule{inputs, {options_.size(), std::nullopt}, rewrite};
    if (try_out(rule)) viable.push_back(rule);
    for (int dim = 0; sized_ && dim < runner_.results()[0].ndim(); ++dim) {
      rule.outputs[0] = Layout{Placement::shard(dim)};
      if (try_out(rule)) viable.push_back(rule);
    }
    return viable;
  }

  /// Whether a stage that may use up to `share` of the budget can try another candidate.
  bool affords(double share) const {
    return static_cast<double>(search_.tried) < share * static_cast<double>(settings_.budget);
  }

  /// Visits the combinations of the inputs' placements, within `share` of the budget.
  void for_each_combination(bool with_partials, double share, const auto& visit) {
    std::vector<Layouts> choices;
    choices.reserve(inputs_.size());
    for (const TensorSpec* input : inputs_) {
      choices.push_back(layouts_for(input->shape.size(), input->dtype, with_partials));
    }
    search_.skipped += for_each_choice(choices, [&](const Layouts& layouts) {
      if (!affords(share)) return false;
      visit(layouts);
      return true;
    });
  }

  /// The patterns that shard every input alike, counting dimensions from the front or the back.
  std::set<Layouts> aligned_patterns() const {
    std::set<Layouts> patterns;
    for (int dim = -kMaxDims; dim < kMaxDims; ++dim) {
      Layouts pattern;
      for (const TensorSpec* input : inputs_) {
        const auto wrapped =
            input->shape.empty() ? std::nullopt : wrap_dim(dim, input->shape.size());
        pattern.push_back({wrapped ? Placement::shard(*wrapped) : Placement::replicate()});
      }
      patterns.insert(std::move(pattern));
    }
    patterns.emplace(inputs_.size(), Layout{Placement::replicate()});
    return patterns;
  }

  /// The aligned patterns go first, so that a budget never cuts the likeliest rules.
  std::vector<Rule> viable_patterns() {
    std::vector<Rule> viable;
    const auto try_pattern = [&](const Layouts& pattern) {
      std::ranges::move(try_inputs(pattern), std::back_inserter(viable));
    };
    const std::set<Layouts> aligned = aligned_patterns();
    for (const Layouts& pattern : aligned) try_pattern(pattern);
    for_each_combination(/*with_partials=*/false, 0.5, [&](const Layouts& pattern) {
      if (!aligned.contains(pattern)) try_pattern(pattern);
    });
    return viable;
  }

  Layouts partials(size_t input, bool idempotent) const {
    const DType dtype = inputs_[input]->dtype;
    Layouts partials = layouts_for(0, dtype, /*with_partials=*/true);
    std::erase_if(partials, [&](const Layout& layout) {
      return !has_partial(layout) || keeps_replicas(layout[0].reduction, dtype) != idempotent;
    });
    return partials;
  }

  /// The pattern's own placements come last, so that a budget never cuts the all-Partial rule.
  void try_sums(const Rule& pattern) {
    std::vector<Layouts> choices(inputs_.size());
    for (size_t input = 0; input < inputs_.size(); ++input) {
      if (is_replicated(pattern.inputs[input])) choices[input] = partials(input, false);
      choices[input].push_back(pattern.inputs[input]);
    }
    search_.skipped += for_each_choice(choices, [&](const Layouts& layouts) {
      if (layouts == pattern.inputs) return true;
      if (!affords(0.75)) return false;
      try_out({layouts, pattern.outputs});
      return true;
    });
  }

  /// A survivor grows only to the right of its last such Partial, so each candidate is met once.
  void grow() {
    // NOLINTNEXTLINE(modernize-loop-convert): the survivors grow as it goes.
    for (size_t parent = 0; parent < search_.survivors.size(); ++parent) {
      for (size_t input = inputs_.size(); input-- > 0;) {
        const Placement current = search_.survivors[parent].rule().inputs[input][0];
        if (current.is_partial() && keeps_replicas(current.reduction, inputs_[input]->dtype)) break;
        if (!current.is_replicate()) continue;
        for (const Layout& partial : partials(input, true)) {
          if (!affords(1)) {
            ++search_.skipped;
            continue;
          }
          Rule rule = search_.survivors[parent].rule();
          rule.inputs[input] = partial;
          search_.try_out(runner_, std::move(rule), *search_.survivors[parent].options);
        }
      }
    }
  }

  TrialRunner& runner_;
  const Settings& settings_;
  std::vector<const TensorSpec*> inputs_;
  bool sized_;
  OutputOptions options_;
  Survivors search_;
};

}  // namespace

Survivors search_axis(TrialRunner& runner, const Settings& settings) {
  return AxisSearch(runner, settings).run();
}

}  // namespace shardcheck
