#include "language/reading.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "language/lookalikes.h"
#include "mesh/rule.h"

namespace shardcheck::rules {
namespace {

[[noreturn]] void fail(const Expr& at, const std::string& problem) {
  throw SyntaxError(at.column, problem);
}

std::string word_of(const Expr& expr) {
  return lowercase(expr.literal.is<std::string>() ? expr.literal.as<std::string>() : expr.name);
}

Reduction read_kind(const Expr& expr) {
  const auto kind = find_reduction(word_of(expr));
  if (!kind) fail(expr, "expected sum, avg, min, max or product");
  return *kind;
}

int32_t read_count(const Expr& expr, const std::string& what, int least) {
  if (!expr.literal.is<int64_t>() || expr.literal.number() < least || expr.literal.number() > 1e9) {
    fail(expr, what + " is an integer of at least " + std::to_string(least));
  }
  return static_cast<int32_t>(expr.literal.as<int64_t>());
}

Term read_partial(const Expr& expr, const GeneralRule& rule) {
  if (expr.args.empty()) return {.placement = Placement::partial(Reduction::Sum)};
  const Expr& kind = expr.args[0];
  if (word_of(kind) == "any") return {.kind = Term::Kind::AnyKind};
  const bool opposite = word_of(kind) == "opposite" && kind.args.size() == 1;
  const Expr& name = opposite ? kind.args[0] : kind;
  if (!rule.kinds.empty() && word_of(name) == rule.kind_variable) {
    return {.kind = opposite ? Term::Kind::OppositeKind : Term::Kind::SameKind,
            .argument = {.kind = Expr::Kind::Name, .name = rule.kind_variable}};
  }
  if (name.name.size() == 1) fail(name, "add a clause such as 'for " + name.name + " in sum, avg'");
  return {.placement = Placement::partial(read_kind(kind))};
}

Term read_term(const Expr& expr, const GeneralRule& rule, bool is_output) {
  const std::string name = word_of(expr);
  const size_t count = expr.args.size();
  if (name == "[]") {
    const Expr& head = expr.args[0];
    const Expr call{.name = head.name, .args = {expr.args[1]}, .column = head.column};
    return read_term(call, rule, is_output);
  }
  if (const auto word = find_placement(name); word && count == 0) {
    if (!word->is_shard()) return {.placement = *word};
    return {.kind = Term::Kind::Shard, .argument = {.literal = int64_t{word->dim}}};
  }
  if (count == 0 && (name == "r" || name == "replicate" || name == "replicated")) return {};
  if (count == 0 && name == "none") return {.kind = Term::Kind::Absent};
  if (count <= 1 && (name == "p" || name == "partial")) return read_partial(expr, rule);
  if (count == 1 && (name == "s" || name == "shard")) {
    if (!is_output && word_of(expr.args[0]) == "unit") return {.kind = Term::Kind::UnitShard};
    return {.kind = Term::Kind::Shard, .argument = expr.args[0]};
  }
  if (count == 2 && (name == "_s" || name == "_stridedshard")) {
    const Placement strided = Placement::shard(0, read_count(expr.args[1], "a split factor", 1));
    return {.kind = Term::Kind::Shard, .placement = strided, .argument = expr.args[0]};
  }
  if (is_output) {
    if (count == 0 && name == "_") return {.kind = Term::Kind::Unclaimed};
    fail(expr, "expected R, S(d), P(kind), None or _");
  }
  if (count == 0 && name == "any") return {.kind = Term::Kind::Any};
  if (count == 1 && name == "broadcast") {
    return {.kind = Term::Kind::Broadcast, .argument = expr.args[0]};
  }
  fail(expr, "expected R, S(d), P(kind), broadcast(d), any or None");
}

/// `axes` is the number of mesh axes of the rule's items so far, or 0.
Item read_item(const Expr& tree, const GeneralRule& rule, bool is_output, size_t& axes) {
  Item item{.each = tree.args.back().name == "..."};
  for (const Expr& choice : std::span(tree.args).first(tree.args.size() - (item.each ? 1 : 0))) {
    std::vector<Term>& terms = item.choices.emplace_back();
    for (const Expr& term : choice.name == "axes" ? choice.args : std::span(&choice, 1)) {
      terms.push_back(read_term(term, rule, is_output));
      if (terms.back().kind >= Term::Kind::Absent && choice.name == "axes") {
        fail(term, "None and _ stand for a whole tensor, without brackets");
      }
    }
    if (terms.empty() || terms.size() > kMaxMeshDims) fail(choice, "a mesh has 1 to 3 dimensions");
    if (terms[0].kind >= Term::Kind::Absent) continue;
    if (axes != 0 && axes != terms.size()) {
      fail(choice, "expected one placement for each of " + count_of(axes, "mesh dimension"));
    }
    axes = terms.size();
  }
  return item;
}

void add_conditions(Expr condition, std::vector<Expr>& guard) {
  if (condition.kind != Expr::Kind::Apply || condition.name != "and") {
    return guard.push_back(std::move(condition));
  }
  for (Expr& part : condition.args) add_conditions(std::move(part), guard);
}

void read_clause(Expr clause, GeneralRule& rule) {
  if (clause.name == "if") return add_conditions(std::move(clause.args[0]), rule.guard);
  std::string& name = clause.name == "with" ? rule.rewrite : rule.kind_variable;
  if (!name.empty()) fail(clause, "a rule has one '" + clause.name + "' clause");
  name = word_of(clause.args[0]);
  for (const Expr& kind : std::span(clause.args).subspan(1)) rule.kinds.push_back(read_kind(kind));
}

/// JAX reads the digits after "..." as a number, and no digits as 0.
std::string factor_name(const Expr& factor) {
  if (!factor.name.starts_with("...")) return factor.name;
  const size_t first = factor.name.find_first_not_of(".0");
  return "..." + (first == std::string::npos ? "" : factor.name.substr(first));
}

std::vector<FactorRule::Mapping> read_mappings(const Expr& side, std::set<std::string>& known) {
  std::vector<FactorRule::Mapping> mappings;
  for (const Expr& tree : side.args) {
    FactorRule::Mapping& mapping = mappings.emplace_back();
    std::set<std::string> seen;
    for (const Expr& dim : tree.args) {
      if (dim.name.starts_with("...") && !mapping.empty()) fail(dim, "'...' must come first");
      mapping.emplace_back();
      for (const Expr& factor : dim.args.empty() ? std::span(&dim, 1) : dim.args) {
        const std::string name = factor_name(factor);
        if (!seen.insert(name).second) fail(factor, "a tensor has each factor once");
        mapping.back().push_back(name);
      }
    }
    known.merge(seen);
  }
  return mappings;
}

/// `P(summ)` and `RS0` would pass for factors, and a rule of those can hold where the placements
/// that were meant do not.
void refuse_placements(const Expr& tree) {
  std::vector<std::vector<const Expr*>> tensors;
  for (const Expr& side : std::span(tree.args).first(2)) {
    for (const Expr& mapping : side.args) {
      std::vector<const Expr*>& factors = tensors.emplace_back();
      for (const Expr& dim : mapping.args) {
        if (dim.args.size() == 1 && tree.name != "shardy") {
          throw SyntaxError(dim.column - 1, "expected a placement, or two factors or more");
        }
        for (const Expr& factor : dim.args.empty() ? std::span(&dim, 1) : dim.args) {
          factors.push_back(&factor);
        }
      }
    }
  }
  if (tree.name == "arguments") return;
  if (const Expr* word = find_lookalike(tensors)) {
    fail(*word, "'" + word->name +
                    "' looks like a placement: write R, S(0) or P(sum), and [R, S(0)] on a 2-D "
                    "mesh; if it is a factor, give it another name");
  }
}

}  // namespace

GeneralRule read_rule(Expr tree) {
  GeneralRule rule;
  for (Expr& clause : std::span(tree.args).subspan(2)) read_clause(std::move(clause), rule);
  size_t axes = 0;
  for (const Expr& item : tree.args[0].args) {
    rule.inputs.push_back(read_item(item, rule, /*is_output=*/false, axes));
  }
  for (const Expr& item : tree.args[1].args) {
    rule.outputs.push_back(read_item(item, rule, /*is_output=*/true, axes));
  }
  return rule;
}

FactorRule read_factors(const Expr& tree) {
  refuse_placements(tree);
  std::set<std::string> known;
  std::set<std::string> made;
  FactorRule rule{.inputs = read_mappings(tree.args[0], known),
                  .outputs = read_mappings(tree.args[1], made),
                  .is_einsum = tree.name == "jax"};
  if (rule.is_einsum && tree.args.size() == 2 && !made.empty() &&
      std::ranges::find_first_of(made, known) == made.end()) {
    fail(tree.args[1], "expected placements, or factors that the inputs have");
  }
  known.merge(made);
  std::vector<std::string> ignored;
  const std::map<std::string, std::vector<std::string>*> lists = {
      {"reduction", &rule.reduction},
      {"need_replication", &rule.need_replication},
      {"permutation", &rule.permutation},
      {"blocked_propagation", &ignored},
      {"sizes", &ignored}};
  for (const Expr& clause : std::span(tree.args).subspan(2)) {
    std::string name = word_of(clause);
    if (name.ends_with("_factors")) name.resize(name.rfind('_'));
    const auto list = lists.find(name);
    if (list == lists.end()) fail(clause, "expected reduction, need_replication or permutation");
    if (name != "sizes") rule.is_einsum = false;
    for (const Expr& factor : clause.args) {
      const std::string named =
          factor.literal.is<std::string>() ? factor.literal.as<std::string>() : factor.name;
      if (!known.contains(named)) fail(factor, "no tensor has the factor " + named);
      list->second->push_back(named);
      if (!factor.args.empty()) rule.sizes[named] = read_count(factor.args[0], "a size", 0);
    }
  }
  return rule;
}

}  // namespace shardcheck::rules
