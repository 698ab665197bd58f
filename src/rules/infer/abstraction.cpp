#include "rules/infer/abstraction.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <unordered_map>

#include "base/text.h"
#include "language/parse.h"
#include "rules/infer/merge.h"

namespace shardcheck::rules {
namespace {

/// These bound the work on operators with many tensors, or with hundreds of rules on one call.
constexpr size_t kMostSpellings = 128;
constexpr size_t kMostFactsPerCall = 16;
constexpr size_t kMostFacts = 2500;
constexpr int kLeastVotes = 2;
constexpr int kSpellingsPerFact = 4;
constexpr int kExamplesPerSpelling = 2;

using Texts = std::vector<std::string>;

bool cuts_unit(const Placement& placement, const TensorSpec& tensor) {
  return placement.is_shard() && placement.dim < tensor.shape.size() &&
         tensor.shape[placement.dim] == 1;
}

/// The sharded tensor that gives `d` its meaning.
struct Anchor {
  /// Counting the inputs, then the outputs. Nothing if the rule shards no tensor.
  std::optional<size_t> slot;
  /// If it is negative, the rule has no variable and counts its inputs' dimensions from the back.
  int d = 0;

  auto operator<=>(const Anchor&) const = default;
};

/// The ways to write one concrete rule with a given anchor, simplest first.
class Speller {
 public:
  Speller(const Spellings& words, const Site& site, const Rule& rule, const Anchor& anchor)
      : words_(words), site_(site), rule_(rule), anchor_(anchor.slot), d_(anchor.d) {}

  Texts spellings() const {
    std::vector<Texts> options;
    std::vector<Placement> placements;
    placements.reserve(rule_.inputs.size() + rule_.outputs.size());
    for (const Layout& layout : rule_.inputs) placements.push_back(layout[0]);
    for (const auto& layout : rule_.outputs)
      placements.push_back(layout ? (*layout)[0] : Placement{});
    std::span<const Placement> rest = placements;
    for (const auto* slots : {&site_.inputs, &site_.outputs}) {
      for (const Slot& slot : *slots) {
        options.push_back(items_for(slot, rest.first(slot.count), slots == &site_.inputs));
        if (options.size() - 1 == anchor_ && d_ >= 0) {
          std::erase_if(options.back(), [](const std::string& item) {
            return item != "S(d)" && item != "broadcast(d)";
          });
        }
        rest = rest.subspan(slot.count);
      }
    }
    return combine(options);
  }

 private:
  Texts items_for(const Slot& slot, std::span<const Placement> placements, bool is_input) const {
    const Operand* operand = is_input ? &site_.scope.operand(slot.position) : nullptr;
    const std::string broadcast = "broadcast(" + (d_ < 0 ? std::to_string(d_) : "d") + ")";
    if (placements.empty()) {
      if (is_input && (operand->classes & kNumberClass) != 0) return {"R"};
      return is_input && anchor_ ? Texts{"None", broadcast} : Texts{"None"};
    }
    // Partials first, so that a list's alternatives read `P(max)|R`.
    const std::set<Placement, std::greater<>> distinct(placements.begin(), placements.end());
    Texts items;
    if (std::ranges::none_of(distinct, &Placement::is_shard)) {
      items.push_back(join(distinct, "|", [](const Placement& each) { return to_string(each); }));
    } else if (d_ < 0 && is_input) {
      const int from_back = placements[0].dim - operand->tensors[0]->shape.size();
      if (placements.size() == 1) items.push_back("S(" + std::to_string(from_back) + ")");
    } else if (distinct.size() == 1) {
      for (const Expr& dim : words_.dims) {
        if (d_ < 0 && mentions(dim, "d")) continue;
        if (evaluate(dim, site_.scope, {d_}).integer() != placements[0].dim) continue;
        items.push_back("S(" + to_string(dim) + ")");
      }
    }
    const auto is_broadcast = [&](const Placement& placement, const TensorSpec* tensor) {
      return std::ranges::count(broadcast_placements(site_, slot, *tensor, d_), placement) != 0;
    };
    if (is_input && anchor_ && std::ranges::equal(placements, operand->tensors, is_broadcast)) {
      items.insert(items.begin() + (items.empty() ? 0 : 1), broadcast);
    }
    return items;
  }

  /// Slots with the same options make the same choice, or the combinations would be too many.
  Texts combine(const std::vector<Texts>& options) const {
    std::vector<size_t> strides(options.size());
    size_t count = 1;
    for (size_t slot = 0; slot < options.size(); ++slot) {
      const size_t twin = std::ranges::find(options, options[slot]) - options.begin();
      strides[slot] = twin < slot ? strides[twin] : count;
      if (twin == slot) count = std::min(count * options[slot].size(), kMostSpellings);
    }
    Texts texts;
    for (size_t number = 0; number < count; ++number) {
      std::string text;

      for (size_t slot = 0; slot < options.size(); ++slot) {
        const std::string& item = options[slot][number / strides[slot] % options[slot].size()];
        const bool is_input = slot < site_.inputs.size();
        const bool list =
            (is_input ? site_.inputs[slot] : site_.outputs[slot - site_.inputs.size()]).list;

        if (slot > 0 || !is_input) text += slot == site_.inputs.size() ? " -> " : ", ";
        text += list ? item + "..." : item;
      }
      texts.push_back(rule_.rewrite.empty() ? text : text + " with " + rule_.rewrite);
    }
    return texts;
  }

  const Spellings& words_;
  const Site& site_;
  const Rule& rule_;
  std::optional<size_t> anchor_;
  int d_;
};

/// The first sharded dimension, as its own tensor counts it and as the shapes that it broadcasts to
/// do. One of size 1 may be sharded by accident, so the next is tried too.
std::set<Anchor> anchors_of(const Site& site, const Rule& rule) {
  std::set<Anchor> anchors;
  size_t input = 0;
  for (size_t slot = 0; slot < site.inputs.size(); ++slot) {
    const Operand& operand = site.scope.operand(site.inputs[slot].position);
    for (const TensorSpec* tensor : operand.tensors) {
      const Placement& placement = rule.inputs[input++][0];
      if (!placement.is_shard()) continue;
      const int ndim = site.inputs[slot].list ? operand.ndim : site.scope.dim_count();
      anchors.insert({{slot, placement.dim}, {slot, placement.dim + ndim - tensor->shape.size()}});
      anchors.insert({slot, placement.dim - tensor->shape.size()});
      if (!cuts_unit(placement, *tensor)) return anchors;
    }
  }
  if (!anchors.empty()) return anchors;
  auto layout = rule.outputs.begin();
  for (size_t slot = 0; slot < site.outputs.size(); ++slot) {
    for (int i = 0; i < site.outputs[slot].count; ++i, ++layout) {
      if (*layout && has_shard(**layout)) return {{site.inputs.size() + slot, (**layout)[0].dim}};
    }
  }
  return {Anchor{}};
}

/// The ways to write one fact, and the `d` of each.
struct Ballot {
  const ObservedCall* example;
  uint32_t fact;
  std::vector<std::pair<std::string, int>> spellings;
};

Ballot ballot_of(const Spellings& words, const ObservedCall& example, uint32_t fact,
                 bool counts_back) {
  const Rule& rule = example.rules()[fact - example.first_fact()];
  Ballot ballot{&example, fact};
  // A spelling has one vote, however many anchors lead to it.
  std::set<std::string> seen;
  for (const Anchor& anchor : anchors_of(example.site(), rule)) {
    if (anchor.d < 0 && !counts_back) continue;
    for (std::string& text : Speller(words, example.site(), rule, anchor).spellings()) {
      if (seen.insert(text).second) ballot.spellings.emplace_back(std::move(text), anchor.d);
    }
  }
  return ballot;
}

/// The open facts of a call with the fewest Partial inputs, and those with the fewest inputs that
/// are not R, since wildcards grow from those. Of the rules with the same inputs, the first stands
/// for all.
FactIds plainest_facts(const ObservedCall& example, const Worths& open) {
  const auto rule_of = [&](uint32_t fact) { return &example.rules()[fact - example.first_fact()]; };
  FactIds facts;
  for (uint32_t fact = example.first_fact(); fact < example.first_fact() + example.rules().size();
       ++fact) {
    if (open[fact] > 0 && (facts.empty() || rule_of(facts.back())->inputs != rule_of(fact)->inputs))
      facts.push_back(fact);
  }
  std::set<uint32_t> plainest;
  const auto take_fewest = [&](auto counts) {
    std::ranges::stable_sort(facts, {}, [&](uint32_t fact) {
      return std::ranges::count_if(rule_of(fact)->inputs, counts);
    });
    for (const uint32_t fact : std::span(facts).first(std::min(facts.size(), kMostFactsPerCall)))
      plainest.insert(fact);
  };
  take_fewest([](const Layout& layout) { return has_partial(layout); });
  take_fewest([](const Layout& layout) { return !is_replicated(layout); });
  return {plainest.begin(), plainest.end()};
}

std::vector<Ballot> collect_ballots(const Evidence& evidence, const Worths& open) {
  // Counting from the back says nothing new of tensors that always have as many dimensions.
  const auto ndim_of = [](const ObservedCall& one) { return one.site().scope.shape().size(); };
  const bool counts_back = std::ranges::adjacent_find(evidence.cases(), std::not_equal_to(),
                                                      ndim_of) != evidence.cases().end();
  std::vector<Ballot> ballots;
  for (const ObservedCall& example : evidence.cases()) {
    for (const uint32_t fact : plainest_facts(example, open)) {
      if (example.output_count() > 0)
        ballots.push_back(ballot_of(evidence.spellings(), example, fact, counts_back));
    }
    if (ballots.size() >= kMostFacts) break;
  }
  return ballots;
}

/// How many facts the pattern explains on the sketch's call; 0 if any part of it fails there.
size_t yield(const GeneralRule& pattern, const Sketch& sketch) {
  FactIds facts;
  sketch.example->fit(pattern, sketch.d, facts);
  return facts.size();
}

/// Gives each input in turn the first of the `wider` items with which more holds on the call.
template <class Wider>
GeneralRule widen_inputs(GeneralRule rule, const Sketch& sketch, Wider wider) {
  size_t best = yield(rule, sketch);
  for (Item& item : rule.inputs) {
    const auto narrow = item.choices;
    const size_t before = best;
    for (auto& choices : wider(narrow)) {
      item.choices = std::move(choices);
      best = std::max(best, yield(rule, sketch));
      if (best > before) break;
    }
    if (best == before) item.choices = narrow;
  }
  return rule;
}

/// What holds without an optional input may hold with it too.
GeneralRule with_optional_inputs(GeneralRule rule) {
  for (Item& item : rule.inputs) {
    if (item.choices[0][0].kind == Term::Kind::Absent) item.choices = {{Term{}}};
  }
  return rule;
}

}  // namespace

std::vector<Sketch> sketch_facts(const Evidence& evidence, const Worths& open) {
  std::vector<Ballot> ballots = collect_ballots(evidence, open);
  std::unordered_map<std::string, int> votes;
  // By count alone, the accidents of degenerate calls would crowd out the rules of ordinary ones.
  std::unordered_map<std::string, double> worths;
  for (const Ballot& ballot : ballots) {
    for (const auto& [text, d] : ballot.spellings) {
      ++votes[text];
      worths[text] += open[ballot.fact];
    }
  }
  std::multimap<double, Sketch, std::greater<>> ranked;
  std::unordered_map<std::string, int> examples;
  for (Ballot& ballot : ballots) {
    const auto votes_for = [&](const auto& spelling) { return votes[spelling.first]; };
    std::ranges::stable_sort(ballot.spellings, std::greater(), votes_for);
    // Those that count from the back have places of their own.
    std::array<int, 2> taken{};
    for (const auto& [text, d] : ballot.spellings) {
      if (++taken[d < 0 ? 1 : 0] > kSpellingsPerFact) continue;
      if (votes[text] < kLeastVotes || ++examples[text] > kExamplesPerSpelling) continue;
      GeneralRule rule = resolve(parse_general_rule(text), evidence.schema());
      ranked.emplace(worths[text], Sketch{ballot.example, ballot.fact, d, std::move(rule)});
    }
  }
  std::vector<Sketch> sketches;
  for (auto& [worth, sketch] : ranked) sketches.push_back(std::move(sketch));
  return sketches;
}

std::vector<GeneralRule> widen(const Sketch& sketch, std::span<const Reduction> kinds) {
  using Choices = std::vector<std::vector<Term>>;
  const auto or_replicas = [](Choices choices) -> std::vector<Choices> {
    const Term& term = choices[0][0];
    const bool is_partial = term.placement.is_partial() || term.kind == Term::Kind::SameKind ||
                            term.kind == Term::Kind::OppositeKind;
    if (choices.size() > 1 || !is_partial) return {};
    choices.push_back({Term{}});
    return {choices};
  };
  // An input that is never read takes any Partial, while its shards often fit only by accident.
  const auto partials = [](const Choices& /*narrow*/) -> std::vector<Choices> {
    return {{{Term{.kind = Term::Kind::AnyKind}}, {Term{}}}, {{Term{.kind = Term::Kind::AnyKind}}}};
  };
  const auto wildcards = [&](const Choices& narrow) {
    std::vector<Choices> wider = partials(narrow);
    wider.insert(wider.begin(), Choices{{Term{.kind = Term::Kind::Any}}});
    return wider;
  };
  using enum Reduction;
  static const std::vector<std::vector<Reduction>> families = {
      {Sum, Avg, Min, Max, Product}, {Avg, Min, Max}, {Sum, Avg}, {Min, Max}};

  std::vector<GeneralRule> patterns;
  const Schema& schema = sketch.example->site().scope.schema();
  // A wildcard may take the place of the only item that has `d`.
  std::set<std::string> seen;
  for (const GeneralRule& base : {sketch.rule, with_optional_inputs(sketch.rule),
                                  resolve(widen_inputs(sketch.rule, sketch, partials), schema),
                                  resolve(widen_inputs(sketch.rule, sketch, wildcards), schema)}) {
    if (!seen.insert(to_string(base)).second) continue;
    std::vector<GeneralRule> forms = {base};
    for (std::vector<Reduction> family : families) {
      std::erase_if(family, [&](Reduction kind) { return std::ranges::count(kinds, kind) == 0; });
      const auto form = over_kinds(base, family, schema);
      if (form && family.size() > 1 && yield(*form, sketch) > 0) forms.push_back(*form);
    }
    for (const GeneralRule& form : forms) {
      patterns.push_back(form);
      patterns.push_back(widen_inputs(form, sketch, or_replicas));
    }
  }
  return patterns;
}

}  // namespace shardcheck::rules
