#include "search/traits.h"

#include <map>
#include <tuple>

#include "base/random.h"
#include "language/evaluate.h"
#include "search/traits/catalogue.h"

namespace shardcheck {

Vocabulary::Vocabulary(const Operator& op, const KnownValues& values, Uses uses, bool on_dims)
    : schema_(op.schema()), traits_(traits::catalogue(op, values, uses, on_dims)) {
  using Args = std::array<uint32_t, rules::kMaxArity>;
  std::map<std::tuple<rules::Expr::Kind, uint32_t, Args, std::string>, uint32_t> known;
  const auto node_of = [&](const auto& self, const rules::Expr& expr) -> uint32_t {
    Args args{};
    for (size_t i = 0; i < expr.args.size(); ++i) args[i] = self(self, expr.args[i]);
    const bool is_literal = expr.kind == rules::Expr::Kind::Literal;
    const auto [entry, is_new] = known.try_emplace(
        {expr.kind, expr.index, args, is_literal ? to_string(expr.literal) : ""}, nodes_.size());
    if (is_new) nodes_.push_back({&expr, args});
    return entry->second;
  };
  for (uint32_t i = 0; const Trait& trait : traits_) {
    if (!std::holds_alternative<None>(trait.test)) {
      tested_.push_back(i++);
    } else {
      roots_.emplace_back(i++, node_of(node_of, trait.guard));
    }
    ids_.push_back(static_cast<uint32_t>(derive_seed(0, trait.text)));
  }
  values_.resize(nodes_.size());
}

template <class Subject>
Traits Vocabulary::passed_by(const Subject& subject) const {
  Traits traits(size());
  for (const uint32_t trait : tested_) {
    const auto* test = std::get_if<Trait::TestOf<Subject>>(&traits_[trait].test);
    if (test != nullptr && (*test)(subject)) traits.set(trait);
  }
  return traits;
}

Traits Vocabulary::of_call(const Call& call, const Mesh& mesh, int d) const {
  const rules::Scope scope(schema_, call, mesh.ranks());
  const auto functions = rules::functions();
  for (size_t i = 0; i < nodes_.size(); ++i) {
    const auto& [expr, args] = nodes_[i];
    if (expr->kind == rules::Expr::Kind::Apply) {
      const std::array given = {values_[args[0]], values_[args[1]]};
      values_[i] = functions[expr->index].apply(scope, given.data());
    } else {
      values_[i] = evaluate(*expr, scope, {d});
    }
  }
  Traits traits = passed_by(call);
  for (const auto& [trait, node] : roots_) {
    if (values_[node].is_true()) traits.set(trait);
  }
  return traits;
}

Traits Vocabulary::of_placements(const Call& call, const Mesh& mesh, const Inputs& inputs) const {
  return inputs.empty() ? Traits(size()) : passed_by(Cuts(call, mesh, inputs));
}

Features Vocabulary::features(const Traits& traits) const {
  Features features;
  features.reserve(traits.count());
  traits.for_each([&](size_t trait) {
    if (traits_[trait].weight > 0) features.push_back({ids_[trait], traits_[trait].weight});
  });
  return features;
}

Oddities Vocabulary::oddities(const Traits& traits) const {
  Oddities oddities;
  traits.for_each([&](size_t trait) {
    const Oddity oddity = traits_[trait].oddity;
    if (oddity == Oddity::Argument) {
      ++oddities.arguments;
    } else if (oddity != Oddity::None) {
      oddities.kinds.set(static_cast<size_t>(oddity));
    }
  });
  return oddities;
}

std::vector<std::string> Vocabulary::texts(const Traits& traits) const {
  std::vector<std::string> texts;
  traits.for_each([&](size_t trait) { texts.push_back(traits_[trait].text); });
  return texts;
}

}  // namespace shardcheck
