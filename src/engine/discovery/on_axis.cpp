#include <algorithm>
#include <set>

#include "base/choices.h"
#include "engine/discovery/survivors.h"

namespace shardcheck {
namespace {

using Placements = std::vector<Placement>;

Placements replicate_and_shards(int ndim) {
  Placements placements = {Placement::replicate()};
  for (int dim = 0; dim < ndim; ++dim) placements.push_back(Placement::shard(dim));
  return placements;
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
      std::vector<Layout>& layouts = options_.emplace_back();
      for (const Placement& placement : replicate_and_shards(result.ndim()))
        layouts.push_back({placement});
      // Nothing could refute a Partial on values that the operator leaves open.
      if (!runner.pinned().specifies(output)) continue;
      for (const Placement& partial : partials_for(result.dtype(), settings))
        layouts.push_back({partial});
    }
  }

  Survivors run() && {
    if (settings_.shortcuts) {
      for (const Rule& pattern : viable_patterns()) try_sums(pattern);
      grow();
    } else {
      try_everything();
    }
    if (settings_.rewrites) {
      const PinnedCall& pinned = runner_.pinned();
      for (const Scheme& scheme : pinned.op().schemes(pinned.call())) {
        for (Rule& rule : rules_for(scheme.inputs, scheme.rewrite)) try_out(std::move(rule));
      }
    }
    return std::move(search_);
  }

 private:
  /// One rule, or where the output's sizes are an argument one more for each way to shard it.
  std::vector<Rule> rules_for(const Placements& inputs, const std::string& rewrite = {}) const {
    Rule rule{.outputs = {options_.size(), std::nullopt}, .rewrite = rewrite};
    for (const Placement& placement : inputs) rule.inputs.push_back({placement});
    std::vector<Rule> rules = {rule};
    for (int dim = 0; sized_ && dim < runner_.results()[0].ndim(); ++dim) {
      rules.emplace_back(rule).outputs[0] = Layout{Placement::shard(dim)};
    }
    return rules;
  }

  OutputOptions options_for(const Rule& rule) const {
    OutputOptions options = options_;
    if (sized_) {
      std::erase_if(options[0], [&](const Layout& layout) {
        return rule.outputs[0] ? layout != *rule.outputs[0] : has_shard(layout);
      });
    }
    return options;
  }

  /// Screens one candidate, and keeps it if it stands. Returns whether its shapes are viable.
  bool try_out(Rule rule, std::optional<OutputOptions> options = std::nullopt) {
    ++search_.tried;
    if (!options) options = options_for(rule);
    Candidate candidate = runner_.enter(std::move(rule), std::move(options));
    runner_.screen(candidate);
    const bool viable = !candidate.is_misshapen;
    if (candidate.stands()) search_.survivors.push_back(std::move(candidate));
    return viable;
  }

  /// Whether a stage that may use up to `share` of the budget can try another candidate.
  bool affords(double share) const {
    return static_cast<double>(search_.tried) < share * static_cast<double>(settings_.budget);
  }

  /// The patterns that shard every input alike, counting dimensions from the front or the back.
  std::set<Placements> aligned_patterns() const {
    std::set<Placements> patterns;
    for (int dim = -kMaxDims; dim < kMaxDims; ++dim) {
      Placements pattern;
      for (const TensorSpec* input : inputs_) {
        const auto wrapped =
            input->shape.empty() ? std::nullopt : wrap_dim(dim, input->shape.size());
        pattern.push_back(wrapped ? Placement::shard(*wrapped) : Placement::replicate());
      }
      patterns.insert(std::move(pattern));
    }
    patterns.emplace(inputs_.size());
    return patterns;
  }

  /// The aligned patterns go first, so that a budget never cuts the likeliest rules.
  std::vector<Rule> viable_patterns() {
    std::vector<Rule> viable;
    const auto try_pattern = [&](const Placements& pattern) {
      for (Rule& rule : rules_for(pattern)) {
        if (try_out(rule)) viable.push_back(std::move(rule));
      }
    };
    const std::set<Placements> aligned = aligned_patterns();
    for (const Placements& pattern : aligned) try_pattern(pattern);
    std::vector<Placements> choices;
    choices.reserve(inputs_.size());
    for (const TensorSpec* input : inputs_) {
      choices.push_back(replicate_and_shards(input->shape.size()));
    }
    search_.skipped += for_each_choice(choices, [&](const Placements& pattern) {
      if (!affords(0.5)) return false;
      if (!aligned.contains(pattern)) try_pattern(pattern);
      return true;
    });
    return viable;
  }

  Placements partials(size_t input, bool idempotent) const {
    const DType dtype = inputs_[input]->dtype;
    Placements partials = partials_for(dtype, settings_);
    std::erase_if(partials, [&](const Placement& partial) {
      return keeps_replicas(partial.reduction, dtype) != idempotent;
    });
    return partials;
  }

  /// The pattern's own placements come last, so that a budget never cuts the all-Partial rule.
  void try_sums(const Rule& pattern) {
    std::vector<std::vector<Layout>> choices(inputs_.size());
    for (size_t input = 0; input < inputs_.size(); ++input) {
      if (is_replicated(pattern.inputs[input])) {
        for (const Placement& partial : partials(input, false)) choices[input].push_back({partial});
      }
      choices[input].push_back(pattern.inputs[input]);
    }
    search_.skipped += for_each_choice(choices, [&](const std::vector<Layout>& layouts) {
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
        for (const Placement& partial : partials(input, true)) {
          if (!affords(1)) {
            ++search_.skipped;
            continue;
          }
          Rule rule = search_.survivors[parent].rule();
          rule.inputs[input] = {partial};
          try_out(std::move(rule), search_.survivors[parent].options);
        }
      }
    }
  }

  void try_everything() {
    std::vector<Placements> choices;
    for (const TensorSpec* input : inputs_) {
      Placements& placements = choices.emplace_back(replicate_and_shards(input->shape.size()));
      for (const Placement& partial : partials_for(input->dtype, settings_))
        placements.push_back(partial);
    }
    search_.skipped += for_each_choice(choices, [&](const Placements& placements) {
      if (!affords(1)) return false;
      for (Rule& rule : rules_for(placements)) try_out(std::move(rule));
      return true;
    });
  }

  TrialRunner& runner_;
  const Settings& settings_;
  std::vector<const TensorSpec*> inputs_;
  bool sized_;
  OutputOptions options_;
  Survivors search_;
};

}  // namespace

std::vector<Placement> partials_for(DType dtype, const Settings& settings) {
  std::vector<Placement> partials;
  if (dtype == DType::Bool && !settings.bool_partials) return partials;
  for (const Reduction reduction : settings.partials) {
    const Placement partial = Placement::partial(reduction);
    if (can_reduce(reduction, dtype) && std::ranges::count(partials, partial) == 0) {
      partials.push_back(partial);
    }
  }
  return partials;
}

Survivors search_axis(TrialRunner& runner, const Settings& settings) {
  return AxisSearch(runner, settings).run();
}

}  // namespace shardcheck
