#include <algorithm>
#include <map>

#include "base/choices.h"
#include "engine/discovery/survivors.h"

namespace shardcheck {
namespace {

/// What one axis may do, as found on a 1-D mesh of its size.
struct Proposal {
  Rule rule;
  OutputOptions options;
};

std::vector<Proposal> propose(const PinnedCall& pinned, int ranks, const Settings& settings,
                              Survivors& total) {
  // An axis of one rank splits nothing, so it keeps to R. Two ranks serve to find that proposal.
  TrialRunner runner(pinned.op(), pinned.call(), Mesh({std::max(ranks, 2)}), settings);
  Survivors search = search_axis(runner, settings);
  runner.finish(search.survivors);
  total.tried += search.tried;
  total.skipped += search.skipped;
  std::vector<Proposal> proposals;
  for (const Candidate& candidate : search.survivors) {
    if (!candidate.stands()) continue;
    const Rule& rule = candidate.rule();
    if (ranks > 1) {
      proposals.push_back({rule, *candidate.options});
    } else if (std::ranges::all_of(rule.inputs, is_replicated) && !rule.outputs[0]) {
      return {{rule, OutputOptions(rule.outputs.size(), {Layout{Placement::replicate()}})}};
    }
  }
  return proposals;
}

/// Nothing if the axes need different rewrites.
std::optional<Proposal> product_of(const std::vector<const Proposal*>& axes) {
  Proposal product{{.inputs = std::vector<Layout>(axes[0]->rule.inputs.size())}};
  product.rule.outputs.resize(axes[0]->options.size());
  Layout sized;
  for (const Proposal* axis : axes) {
    const std::string& rewrite = axis->rule.rewrite;
    if (!rewrite.empty() && !product.rule.rewrite.empty() && rewrite != product.rule.rewrite) {
      return std::nullopt;
    }
    if (!rewrite.empty()) product.rule.rewrite = rewrite;
    for (size_t input = 0; input < product.rule.inputs.size(); ++input) {
      product.rule.inputs[input].push_back(axis->rule.inputs[input][0]);
    }
    sized.push_back(axis->rule.outputs[0].value_or(Layout{Placement::replicate()})[0]);
  }
  if (has_shard(sized)) product.rule.outputs[0] = sized;

  for (size_t output = 0; output < product.rule.outputs.size(); ++output) {
    std::vector<std::vector<Layout>> choices;
    choices.reserve(axes.size());
    for (const Proposal* axis : axes) choices.push_back(axis->options[output]);
    std::vector<Layout>& layouts = product.options.emplace_back();
    for_each_choice(choices, [&](const std::vector<Layout>& choice) {
      Layout& layout = layouts.emplace_back();
      for (const Layout& placement : choice) layout.push_back(placement[0]);
      return true;
    });
  }
  return product;
}

}  // namespace

Survivors search_mesh(TrialRunner& runner, const Settings& settings) {
  Survivors search;
  std::map<int64_t, std::vector<Proposal>> by_size;
  std::vector<std::vector<const Proposal*>> choices;
  for (const int64_t size : runner.pinned().mesh().sizes()) {
    if (!by_size.contains(size)) {
      by_size[size] = propose(runner.pinned(), static_cast<int>(size), settings, search);
    }
    auto& proposals = choices.emplace_back();
    for (const Proposal& proposal : by_size[size]) proposals.push_back(&proposal);
  }
  const int64_t limit = search.tried + settings.budget;
  search.skipped += for_each_choice(choices, [&](const std::vector<const Proposal*>& axes) {
    if (search.tried >= limit) return false;
    if (auto product = product_of(axes)) {
      search.try_out(runner, std::move(product->rule), std::move(product->options));
    }
    return true;
  });
  return search;
}

}  // namespace shardcheck
