#include "language/instantiate.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/choices.h"

namespace shardcheck::rules {
namespace {

/// Counts stop here, so that their sums cannot overflow.
constexpr int64_t kCountless = 1'000'000'000'000;

/// A backward operator computes only the results that its list of flags asks for.
std::span<const Value> output_mask(const Scope& scope) {
  for (const Parameter& parameter : scope.schema().parameters) {
    if (parameter.type.base != Type::Base::Bool || !parameter.name.ends_with("mask")) continue;
    const auto mask = scope.list(parameter.name);
    if (mask.size() == scope.schema().returns.size()) return mask;
  }
  return {};
}

std::vector<Slot> promised_outputs(const Scope& scope, const std::vector<Slot>& inputs) {
  const Schema& schema = scope.schema();
  const auto mask = output_mask(scope);
  std::vector<Slot> outputs;
  for (size_t i = 0; i < schema.returns.size(); ++i) {
    const Type& type = schema.returns[i].type;
    if (type.base != Type::Base::Tensor) continue;
    const bool absent = type.list || (!mask.empty() && mask[i] == Value(false));
    outputs.push_back({.count = absent ? 0 : 1, .list = type.list});
  }
  if (!schema.returns.empty()) return outputs;
  std::ranges::copy_if(inputs, std::back_inserter(outputs), [&](const Slot& slot) {
    return schema.parameters[slot.position].type.mutated;
  });
  return outputs;
}

/// As in discovery, an input is offered only the Partials that its dtype has. A call with a complex
/// tensor or dtype may have a complex result, which has no minimum or maximum.
bool has_kind(const TensorSpec* input, Reduction kind, const Scope& scope) {
  constexpr uint32_t kComplex = class_of(DType::Complex64) | class_of(DType::Complex128);
  for (size_t i = 0; i < scope.call().args.size() && !can_reduce(kind, DType::Complex64); ++i) {
    if ((scope.operand(i).classes & kComplex) != 0) return false;
  }
  return input == nullptr || (input->dtype != DType::Bool && can_reduce(kind, input->dtype));
}

/// Whether a tensor that is R is this Partial as well.
bool is_implied_by_replicas(const Placement& placement) {
  return placement.is_partial() && keeps_replicas(placement.reduction, DType::Float32);
}

int total_of(const std::vector<Slot>& slots) {
  int total = 0;
  for (const Slot& slot : slots) total += slot.count;
  return total;
}

bool allows(const Item& item, std::initializer_list<Term::Kind> kinds) {
  return std::ranges::any_of(item.choices, [&](const std::vector<Term>& terms) {
    return std::ranges::all_of(terms, [&](const Term& term) {
      return std::ranges::count(kinds, term.kind) != 0 && term.placement.is_replicate();
    });
  });
}

bool allows_replicas(const Item& item) {
  return allows(item, {Term::Kind::Fixed, Term::Kind::Broadcast, Term::Kind::Any});
}

/// Whether the rule has one item for each slot. Otherwise it has one for each tensor.
bool goes_by_slot(const std::vector<Item>& items, const std::vector<Slot>& slots) {
  return std::ranges::equal(
      items, slots, [](const Item& item, const Slot& slot) { return item.each || !slot.list; });
}

/// Each way to give the rule's variables dimensions.
std::vector<Variables> assignments(const GeneralRule& rule, const Scope& scope) {
  size_t count = 1;
  for (size_t i = 0; i < rule.variables.size(); ++i) count *= scope.dim_count();
  std::vector<Variables> all(count);
  for (int number = 0; Variables & values : all) {
    for (int i = 0, digits = number++; digits > 0; ++i, digits /= scope.dim_count())
      values[i] = digits % scope.dim_count();
  }
  return all;
}

int unmet_with(const Variables& values, const GeneralRule& rule, const Scope& scope) {
  return static_cast<int>(std::ranges::count_if(
      rule.guard, [&](const Expr& part) { return !evaluate(part, scope, values).is_true(); }));
}

int unwanted(const std::vector<Item>& items, const std::vector<Slot>& slots) {
  if (!goes_by_slot(items, slots)) return 0;
  int count = 0;
  for (size_t i = 0; i < items.size(); ++i) {
    const bool is_none = items[i].choices.size() == 1 && allows(items[i], {Term::Kind::Absent});
    count += is_none && slots[i].count > 0 ? 1 : 0;
  }
  return count;
}

/// A rule without a `for` clause is expanded once, with a kind that nothing reads.
std::span<const Reduction> kinds_of(const GeneralRule& rule) {
  return rule.kinds.empty() ? std::span(kUsualKinds).first(1) : std::span(rule.kinds);
}

/// Lists the layouts that each tensor may take, then visits every combination of them.
class Expansion {
 public:
  Expansion(const GeneralRule& rule, const Site& site, const Variables& variables, Reduction kind)
      : rule_(rule), site_(site), variables_(variables), kind_(kind) {
    if (!add_side(rule.inputs, site.inputs, true) || !add_side(rule.outputs, site.outputs, false))
      options_ = {Options()};
  }

  int64_t count() const { return std::min(count_choices(options_), kCountless); }

  bool run(const std::function<bool(const Rule&)>& visit) const {
    const size_t inputs = site_.scope.tensors().size();
    Rule rule{.rewrite = rule_.rewrite};
    const int64_t left = for_each_choice(options_, [&](const Options& layouts) {
      rule.inputs.resize(inputs);
      for (size_t i = 0; i < inputs; ++i) rule.inputs[i] = *layouts[i];
      rule.outputs.assign(layouts.begin() + std::ssize(rule.inputs), layouts.end());
      return is_idle(rule) || visit(rule);
    });
    return left == 0;
  }

 private:
  using Options = std::vector<std::optional<Layout>>;

  /// With every input R, a rule says something only if it was written for that case.
  bool is_idle(const Rule& rule) const {
    if (!std::ranges::all_of(rule.inputs, is_replicated)) return false;
    return lost_input_ || std::ranges::all_of(rule.outputs, [](const auto& layout) {
             return !layout || std::ranges::all_of(*layout, [](const Placement& placement) {
               return placement.is_replicate() || is_implied_by_replicas(placement);
             });
           });
  }

  bool add_side(const std::vector<Item>& items, const std::vector<Slot>& slots, bool is_input) {
    const bool by_slot = goes_by_slot(items, slots);
    // Going by tensor, a lone item with `...` stands for them all.
    const bool for_all = items.size() == 1 && items[0].each;
    if (!by_slot && !for_all && std::ssize(items) != total_of(slots)) return false;
    size_t next = 0;
    for (size_t s = 0; s < slots.size(); ++s) {
      const Slot& slot = slots[s];
      const Operand* operand = is_input ? &site_.scope.operand(slot.position) : nullptr;
      if (by_slot && is_input && slot.count == 0 && !allows_replicas(items[s])) {
        if ((operand->classes & kNumberClass) != 0) return false;
        lost_input_ |= !allows(items[s], {Term::Kind::Absent});
      }
      for (int i = 0; i < slot.count; ++i) {
        const Item& item = items[by_slot ? s : next];
        if (!for_all) ++next;
        if (!add_tensor(item, slot, is_input ? operand->tensors[i] : nullptr)) return false;
      }
    }
    return true;
  }

  bool add_tensor(const Item& item, const Slot& slot, const TensorSpec* input) {
    Options& options = options_.emplace_back();
    // Only `expand` shards a dimension along which every input is broadcast.
    lost_input_ |=
        item.choices[0][0].kind == Term::Kind::Broadcast && site_.scope.list("size").empty();
    for (const auto& terms : item.choices) {
      if (terms[0].kind == Term::Kind::Unclaimed) options.emplace_back();
      if (std::ssize(terms) == site_.axes) add_layouts(terms, {}, slot, input);
    }
    return !options.empty();
  }

  void add_layouts(std::span<const Term> terms, const Layout& outer, const Slot& slot,
                   const TensorSpec* input) {
    if (terms.empty()) return static_cast<void>(options_.back().emplace_back(outer));
    for (const Placement& placement : placements_of(terms[0], slot, input)) {
      if (placement.is_partial() && !has_kind(input, placement.reduction, site_.scope)) continue;
      Layout layout = outer;
      layout.push_back(placement);
      add_layouts(terms.subspan(1), layout, slot, input);
    }
  }

  Placements placements_of(const Term& term, const Slot& slot, const TensorSpec* input) const {
    Placements all;
    switch (term.kind) {
      case Term::Kind::Fixed:
        return {term.placement};
      case Term::Kind::Shard:
      case Term::Kind::Broadcast:
        return shards_of(term, slot, input);
      case Term::Kind::UnitShard:
        for (int dim = 0; dim < input->shape.size(); ++dim) {
          if (input->shape[dim] == 1) all.push_back(Placement::shard(dim));
        }
        break;
      case Term::Kind::SameKind:
        return {Placement::partial(kind_)};
      case Term::Kind::OppositeKind:
        if (kind_ == Reduction::Min) return {Placement::partial(Reduction::Max)};
        return {Placement::partial(kind_ == Reduction::Max ? Reduction::Min : kind_)};
      case Term::Kind::Any:
        return placements_for(*input);
      case Term::Kind::AnyKind:
        for (const Reduction kind : kUsualKinds) all.push_back(Placement::partial(kind));
        break;
      case Term::Kind::Absent:
      case Term::Kind::Unclaimed:
        break;
    }
    return all;
  }

  Placements shards_of(const Term& term, const Slot& slot, const TensorSpec* input) const {
    auto dim = evaluate(term.argument, site_.scope, variables_).integer();
    // `S(-1)` counts from the back, but `S(d - 1)` does not wrap around.
    const bool from_back = term.argument.name == "-" && term.argument.args.size() == 1;
    if (!dim || std::abs(*dim) > kMaxDims || (*dim < 0 && !from_back)) return {};
    if (term.kind == Term::Kind::Broadcast) return broadcast_placements(site_, slot, *input, *dim);
    if (input != nullptr) {
      dim = input->shape.empty() ? std::nullopt : wrap_dim(*dim, input->shape.size());
    }
    return dim ? Placements{Placement::shard(*dim, term.placement.split_factor)} : Placements();
  }

  const GeneralRule& rule_;
  const Site& site_;
  const Variables& variables_;
  Reduction kind_;
  /// The inputs', then the outputs'.
  std::vector<Options> options_;
  /// Whether the rule shards or splits an input, even where the call leaves it nothing to split.
  bool lost_input_ = false;
};

}  // namespace

Site::Site(const Schema& schema, const Call& call, const Mesh& mesh,
           std::optional<int> output_count)
    : scope(schema, call, mesh.ranks()), axes(mesh.axes()) {
  for (size_t i = 0; i < schema.parameters.size(); ++i) {
    const int count = static_cast<int>(scope.operand(i).tensors.size());
    if (count == 0 && schema.parameters[i].type.base != Type::Base::Tensor) continue;
    const bool list = schema.parameters[i].type.list || call.args[i].value.is<Value::List>();
    inputs.push_back({.count = count, .list = list, .position = i});
  }
  outputs = promised_outputs(scope, inputs);
  const int unexpected = output_count ? *output_count - total_of(outputs) : 0;
  if (unexpected == 0) return;
  const auto list = std::ranges::find_if(outputs, &Slot::list);
  if (list != outputs.end() && unexpected > 0) {
    list->count += unexpected;
  } else {
    outputs.assign(*output_count, Slot{});
  }
}

Placements placements_for(const TensorSpec& tensor) {
  const size_t kinds = tensor.dtype == DType::Bool ? 0 : kUsualKinds.size();
  return placements_among(tensor.shape.size(), tensor.dtype, std::span(kUsualKinds).first(kinds));
}

Placements broadcast_placements(const Site& site, const Slot& slot, const TensorSpec& tensor,
                                int d) {
  // The tensors of a list broadcast among themselves, and any others with the whole call.
  const Operand& peers = slot.list ? site.scope.operand(slot.position) : site.scope.inputs();
  const int ndim = slot.list ? peers.ndim : site.scope.dim_count();
  const int from_back = d < 0 ? -d : ndim - d;
  if (from_back < 1 || from_back > ndim) return {};
  const auto spans = [&](const TensorSpec* peer) {
    return from_back <= peer->shape.size() && peer->shape.end()[-from_back] != 1;
  };
  const auto sizes = site.scope.list("size");
  const bool expands = from_back <= std::ssize(sizes) && sizes.end()[-from_back] != Value(1) &&
                       sizes.end()[-from_back] != Value(-1);
  const Placement shard = Placement::shard(tensor.shape.size() - from_back);
  if (spans(&tensor)) return {shard};
  if (shard.dim < 0 || expands || std::ranges::any_of(peers.tensors, spans))
    return {Placement::replicate()};
  return {shard, Placement::replicate()};
}

void expand(const GeneralRule& rule, const Site& site, const Variables& variables,
            const std::function<bool(const Rule&)>& visit) {
  for (const Reduction kind : kinds_of(rule)) {
    if (!Expansion(rule, site, variables, kind).run(visit)) return;
  }
}

std::vector<Variables> solutions(const GeneralRule& rule, const Scope& scope) {
  std::vector<Variables> found = assignments(rule, scope);
  std::erase_if(found,
                [&](const Variables& values) { return unmet_with(values, rule, scope) > 0; });
  return found;
}

int unmet_conditions(const GeneralRule& rule, const Site& site) {
  const Scope& scope = site.scope;
  // A call without dimensions gives a variable no value.
  int fewest = static_cast<int>(rule.guard.size()) + 1;
  for (const Variables& values : assignments(rule, scope))
    fewest = std::min(fewest, unmet_with(values, rule, scope));
  return fewest + unwanted(rule.inputs, site.inputs) + unwanted(rule.outputs, site.outputs);
}

std::vector<Rule> instantiate(const GeneralRule& rule, const Site& site) {
  std::vector<Rule> rules;
  for (const Variables& values : solutions(rule, site.scope)) {
    expand(rule, site, values, [&](const Rule& concrete) {
      if (std::ssize(rules) == kMostInstances) {
        throw InputError(fmt::format("'{}' stands for more than {} rules on one call",
                                     to_string(rule), kMostInstances));
      }
      rules.push_back(concrete);
      return true;
    });
  }
  sort_unique(rules);
  return rules;
}

int64_t count_instances(const GeneralRule& rule, const Site& site) {
  int64_t count = 0;
  for (const Variables& values : solutions(rule, site.scope)) {
    for (const Reduction kind : kinds_of(rule))
      count += Expansion(rule, site, values, kind).count();
  }
  return count;
}

void sort_unique(std::vector<Rule>& rules) {
  std::ranges::sort(rules, listed_before);
  rules.erase(std::ranges::unique(rules).begin(), rules.end());
}

}  // namespace shardcheck::rules
