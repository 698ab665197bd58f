#include "rules/export/shardy.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/text.h"
#include "language/instantiate.h"
#include "search/probe.h"
#include "search/roles.h"

namespace shardcheck::rules {
namespace {

/// A factor is offered only if its rule holds for each number of ranks up to this that divides it.
constexpr int kMostRanks = 64;

/// Shardy numbers factors as i to z, then z_1 and so on.
std::string factor_name(size_t number) {
  constexpr size_t kLetters = 'z' - 'i' + 1;
  if (number < kLetters) return {static_cast<char>('i' + number)};
  return "z_" + std::to_string(number - kLetters + 1);
}

/// Inputs, then outputs.
std::vector<Placement> placements_in(const Rule& rule) {
  std::vector<Placement> placements;
  placements.reserve(rule.inputs.size() + rule.outputs.size());
  for (const Layout& layout : rule.inputs) placements.push_back(layout[0]);
  for (const auto& layout : rule.outputs) {
    placements.push_back(layout ? (*layout)[0] : Placement::partial(Reduction::Norm));
  }
  return placements;
}

/// A factor shards inputs, and either stays in the outputs or is summed in them all.
bool is_factor_like(const Rule& rule) {
  const auto placements = placements_in(rule);
  const auto outputs = std::span(placements).subspan(rule.inputs.size());
  const auto is_plain = [](const Placement& each) {
    return !each.is_partial() && each.split_factor == 1;
  };
  const bool stays =
      std::ranges::all_of(outputs, is_plain) && std::ranges::any_of(outputs, &Placement::is_shard);
  const bool summed =
      std::ranges::count(outputs, Placement::partial(Reduction::Sum)) == std::ssize(outputs);
  return rule.rewrite.empty() && std::ranges::any_of(rule.inputs, has_shard) &&
         std::ranges::all_of(std::span(placements).first(rule.inputs.size()), is_plain) &&
         (stays || summed);
}

class Factoring {
 public:
  Factoring(const Schema& schema, const Entry& entry, const Call& call, TensorList results)
      : schema_(schema), entry_(entry), call_(call), outputs_(static_cast<int>(results.size())) {
    for (const TensorSpec* tensor : call.tensors()) shapes_.push_back(tensor->shape);
    for (const Tensor& result : results) shapes_.push_back(result.shape());
    for (const Shape& shape : shapes_) mappings_.emplace_back(shape.size());
  }

  FactorExport run(std::span<const int> asked_ranks) {
    int64_t largest = 0;
    for (const Shape& shape : shapes_) {
      for (const int64_t size : shape) largest = std::max(largest, size);
    }
    for (int ranks = 2; ranks <= std::clamp<int64_t>(largest, 2, kMostRanks); ++ranks) {
      std::vector<Rule>& rules = rules_[ranks];
      for (const GeneralRule& rule : entry_.rules)
        std::ranges::move(on(rule, ranks), std::back_inserter(rules));
    }
    std::vector<Rule> all;
    for (const auto& [ranks, rules] : rules_) all.insert(all.end(), rules.begin(), rules.end());
    // Factors are named in the order of the inputs' dimensions.
    std::ranges::stable_sort(all, {}, [](const Rule& rule) {
      const auto first = std::ranges::find_if(rule.inputs, has_shard);
      return std::pair(first - rule.inputs.begin(),
                       first == rule.inputs.end() ? 0 : int{(*first)[0].dim});
    });
    for (const Rule& rule : all) try_factor(rule);
    complete();
    const auto inputs = mappings_.end() - outputs_;
    result_.rule.inputs.assign(mappings_.begin(), inputs);
    result_.rule.outputs.assign(inputs, mappings_.end());
    for (const GeneralRule& rule : entry_.rules) {
      const auto is_stated = [&](const Rule& concrete) {
        return std::ranges::count(stated_, concrete) != 0;
      };
      const auto is_whole = [&](int ranks) {
        return std::ranges::all_of(on(rule, ranks), is_stated);
      };
      if (!is_whole(2) || !std::ranges::all_of(asked_ranks, is_whole))
        result_.left_out.push_back(to_string(rule));
    }
    return std::move(result_);
  }

 private:
  std::vector<Rule> on(const GeneralRule& rule, int ranks) const {
    return instantiate(rule, Site(schema_, call_, Mesh({ranks}), outputs_));
  }

  std::string new_factor(int64_t size) {
    std::string name = factor_name(result_.rule.sizes.size());
    result_.rule.sizes[name] = size;
    return name;
  }

  void try_factor(const Rule& rule) {
    if (!is_factor_like(rule)) return;
    const auto placements = placements_in(rule);
    int64_t size = 0;
    for (size_t i = 0; i < placements.size(); ++i) {
      if (!placements[i].is_shard()) continue;
      const int dim = placements[i].dim;
      if (dim < 0 || dim >= shapes_[i].size() || !mappings_[i][dim].empty()) return;
      size = std::gcd(size, shapes_[i][dim]);
    }
    if (size < 2) return;
    for (const auto& [ranks, rules] : rules_) {
      if (size % ranks == 0 && std::ranges::count(rules, rule) == 0) return;
    }
    const std::string factor = new_factor(size);
    for (size_t i = 0; i < placements.size(); ++i) {
      if (placements[i].is_shard()) mappings_[i][placements[i].dim] = {factor};
    }
    if (placements.back().is_partial()) result_.rule.reduction.push_back(factor);
    stated_.push_back(rule);
  }

  /// What no rule shards, of a dimension or of its minor part, is a factor that must stay whole.
  void complete() {
    for (size_t i = 0; i < shapes_.size(); ++i) {
      for (int dim = 0; dim < shapes_[i].size(); ++dim) {
        FactorRule::Dim& factors = mappings_[i][dim];
        const int64_t rest =
            shapes_[i][dim] / (factors.empty() ? 1 : result_.rule.sizes[factors[0]]);
        if (!factors.empty() && rest == 1) continue;
        factors.push_back(new_factor(rest));
        result_.rule.need_replication.push_back(factors.back());
      }
    }
  }

  const Schema& schema_;
  const Entry& entry_;
  const Call& call_;
  int outputs_;
  /// Of the inputs, then the outputs.
  std::vector<Shape> shapes_;
  std::vector<FactorRule::Mapping> mappings_;
  /// By the number of ranks.
  std::map<int, std::vector<Rule>> rules_;
  std::vector<Rule> stated_;
  FactorExport result_;
};

std::vector<std::string> factors_in_order(const FactorRule& rule) {
  std::vector<std::string> names;
  names.reserve(rule.sizes.size());
  for (const auto& [name, size] : rule.sizes) names.push_back(name);
  std::ranges::stable_sort(names, {}, &std::string::size);
  return names;
}

}  // namespace

FactorExport to_factors(const Operator& op, const Entry& entry, const Call& call,
                        std::span<const int> ranks) {
  const auto results = results_of(op, call);
  if (!results) throw InputError(fmt::format("{} rejects the call {}", op.name(), to_string(call)));
  return Factoring(op.schema(), entry, call, *results).run(ranks);
}

std::optional<Call> telling_call(const Operator& op, const Entry& entry, const Settings& settings) {
  constexpr size_t kEnoughFactors = 4;
  std::optional<Call> best;
  std::tuple<bool, size_t, size_t, bool> most;
  for (const Case& drawn : draw_cases(op, settings)) {
    const Call& call = drawn.call;
    const TensorSpec* lead = lead_tensor(op.schema(), call);
    if (lead == nullptr || !results_of(op, call)) continue;
    const FactorExport factors = to_factors(op, entry, call);
    const FactorRule& rule = factors.rule;
    const bool plain =
        std::ranges::all_of(rule.sizes, [](const auto& size) { return size.second > 1; });
    const std::tuple merit(plain, std::min(factors.shardable_factors(), kEnoughFactors),
                           rule.reduction.size(), lead->dtype == DType::Float32);
    if (best && merit <= most) continue;
    best = call;
    most = merit;
  }
  return best;
}

std::string shardy_text(const FactorRule& rule) {
  const auto side = [](const std::vector<FactorRule::Mapping>& mappings) {
    return join(mappings, ", ", [](const FactorRule::Mapping& mapping) {
      return "[" + join(mapping, ", ", [](const auto& dim) { return join(dim, ""); }) + "]";
    });
  };
  std::string text =
      fmt::format("#sdy.op_sharding_rule<({})->({})", side(rule.inputs), side(rule.outputs));
  const auto add = [&](std::string_view label, const std::string& items) {
    if (!items.empty()) text += fmt::format(" {}{{{}}}", label, items);
  };
  add("", join(factors_in_order(rule), ", ", [&](const std::string& name) {
        return fmt::format("{}={}", name, rule.sizes.at(name));
      }));
  add("reduction=", join(rule.reduction, ", "));
  add("need_replication=", join(rule.need_replication, ", "));
  return text + ">";
}

std::string jax_text(const FactorRule& rule) {
  // JAX wants the size of a factor that never stands alone, and refuses that of any other.
  std::vector<std::string> sized = factors_in_order(rule);
  const auto side = [&](const std::vector<FactorRule::Mapping>& mappings) {
    return join(mappings, ", ", [&](const FactorRule::Mapping& mapping) {
      return join(mapping, " ", [&](const FactorRule::Dim& dim) {
        if (dim.size() == 1) std::erase(sized, dim[0]);
        return dim.size() == 1 ? dim[0] : "(" + join(dim, " ") + ")";
      });
    });
  };
  std::string text = fmt::format("sharding_rule='{} -> {}'", side(rule.inputs), side(rule.outputs));
  const auto add = [&](std::string_view label, const std::vector<std::string>& factors) {
    if (factors.empty()) return;
    text +=
        fmt::format(", {}=('{}'{})", label, join(factors, "', '"), factors.size() == 1 ? "," : "");
  };
  add("reduction_factors", rule.reduction);
  add("need_replication_factors", rule.need_replication);
  for (const std::string& name : sized) text += fmt::format(", {}={}", name, rule.sizes.at(name));
  return text;
}

}  // namespace shardcheck::rules
