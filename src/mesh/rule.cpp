#include "mesh/rule.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "base/grammar.h"
#include "base/text.h"

namespace shardcheck {
namespace grammar::placements {
namespace {

int integer_in(std::string_view text, int low, int high, std::string_view what) {
  const auto number = parse_number(text);
  if (!number || *number != std::trunc(*number) || *number < low || *number > high) {
    fail(text, fmt::format("expected {} from {} to {}", what, low, high));
  }
  return static_cast<int>(*number);
}

struct Builder {
  Rule rule;
  Layout layout;

  void axis(std::string_view at) {
    if (layout.size() == kMaxMeshDims) {
      fail(at, fmt::format("a mesh has at most {} dimensions", kMaxMeshDims));
    }
    layout.push_back(Placement::replicate());
  }
  void shard(std::string_view dim) {
    layout.back() = Placement::shard(integer_in(dim, -kMaxDims, kMaxDims - 1, "a dimension"));
  }
  void split(std::string_view factor) {
    layout.back().split_factor = integer_in(factor, 1, kMaxElements, "a split factor");
  }
  void sum() { layout.back() = Placement::partial(Reduction::Sum); }
  void reduce(std::string_view word) {
    const auto reduction = find_reduction(word);
    if (!reduction) fail(word, "expected sum, avg, min, max or product");
    layout.back() = Placement::partial(*reduction);
  }
  void norm(std::string_view text) {
    const double order = parse_number(text).value_or(0);
    if (order == 0 || !std::isfinite(order)) fail(text, "expected a finite order other than 0");
    layout.back() = Placement::partial(Reduction::Norm, order);
  }
  void one_word(std::string_view word) {
    const auto placement = find_placement(word);
    if (!placement) fail(word, "expected a placement: R, S(d), _S(d, f) or P(kind)");
    layout.back() = *placement;
  }
  void input() { rule.inputs.push_back(std::exchange(layout, {})); }
  void output() { rule.outputs.emplace_back(std::exchange(layout, {})); }
  void no_output() { rule.outputs.emplace_back(); }
  void rewrite(std::string_view word) {
    if (word.empty()) fail(word, "expected the name of a rewrite");
    rule.rewrite = lowercase(word);
  }
  void finish(std::string_view at) const {
    const auto differs = [axes = axes_of(rule)](const std::optional<Layout>& each) {
      return each && each->size() != axes;
    };
    if (std::ranges::any_of(rule.inputs, differs) || std::ranges::any_of(rule.outputs, differs)) {
      fail(at, "every tensor needs the same number of placements, one for each mesh dimension");
    }
  }
};

// clang-format off
template <Text... Any> struct Name : seq<Blanks, sor<seq<Literal<Any>, not_at<peg::identifier_other>>...>> {};
template <Text Key> struct Label : opt<Sign<Key>, Expect<"=">> {};
template <class... R> struct Brackets : sor<seq<Sign<"(">, R..., Expect<")">>, seq<Sign<"[">, R..., Expect<"]">>> {};
struct Open : not_at<Sign<")", "]">> {};
struct Quote : opt<Sign<"'", "\"">> {};

template <class... R> struct Dim : Need<Brackets<Label<"dim">, Number<&Builder::shard>, R...>, "expected a dimension, as in S(0)"> {};
struct Kind : opt<Open, Label<"reduce_op">, Quote, Word<&Builder::reduce>, Quote> {};
struct Axis : seq<On<Blanks, &Builder::axis>, sor<
    seq<Name<"r", "replicate", "replicated">, opt<Sign<"(">, Expect<")">>>,
    seq<Name<"s", "shard">, Dim<>>,
    seq<Name<"_s", "_stridedshard">, Dim<Expect<",">, Label<"split_factor">, Label<"sf">, Number<&Builder::split>>>,
    seq<Name<"p", "partial">, Do<&Builder::sum>, opt<Brackets<Kind>>>,
    seq<Name<"_normp", "_normpartial">, Expect<"(">, Label<"norm_type">, Number<&Builder::norm>, Expect<")">>,
    Word<&Builder::one_word>>> {};
/// DTensor prints a layout as a tuple, so parentheses and a trailing comma are read too.
struct Axes : sor<Brackets<Axis, star<Sign<",">, Open, Axis>, opt<Sign<",">>>, Axis> {};
struct Arrow : Sign<"->", "\u2192"> {};
struct RuleText : seq<sor<Arrow, seq<Commas<On<Axes, &Builder::input>>, Need<Arrow, "expected ',' or '->'">>>,
                      Commas<sor<On<Name<"_">, &Builder::no_output>, On<Axes, &Builder::output>>>,
                      opt<Sign<"with">, Word<&Builder::rewrite>>,
                      End<"expected ',' or the end of the rule">, Do<&Builder::finish>> {};
struct LayoutText : seq<Axes, End<"expected the end of the placement">> {};
// clang-format on

}  // namespace
}  // namespace grammar::placements

std::string to_string(const Rule& rule) {
  std::string text = join(rule.inputs, ", ", [](const Layout& in) { return to_string(in); });
  text += text.empty() ? "-> " : " -> ";
  text += join(rule.outputs, ", ", [](const auto& out) { return out ? to_string(*out) : "_"; });
  return rule.rewrite.empty() ? text : text + " with " + rule.rewrite;
}

Rule parse_rule(std::string_view text) {
  using namespace grammar::placements;
  return grammar::parse<RuleText, Builder>(text, "rule").rule;
}

std::optional<Placement> find_placement(std::string_view word) {
  const std::string name = lowercase(word);
  for (const std::string_view head : {"shard", "s", "partial", "p"}) {
    if (!name.starts_with(head)) continue;
    std::string_view rest = std::string_view(name).substr(head.size());
    if (rest.starts_with('_')) rest.remove_prefix(1);
    if (head[0] == 'p') {
      if (const auto reduction = find_reduction(rest)) return Placement::partial(*reduction);
    } else if (rest.size() == 1 && rest[0] >= '0' && rest[0] <= '9') {
      return Placement::shard(rest[0] - '0');
    }
  }
  return std::nullopt;
}

Layout parse_layout(std::string_view text) {
  using namespace grammar::placements;
  return grammar::parse<LayoutText, Builder>(text, "placement").layout;
}

int axes_of(const Rule& rule) {
  if (!rule.inputs.empty()) return rule.inputs[0].size();
  for (const auto& layout : rule.outputs) {
    if (layout) return layout->size();
  }
  return 1;
}

bool listed_before(const Rule& a, const Rule& b) {
  return std::tie(a.rewrite, a.inputs, a.outputs) < std::tie(b.rewrite, b.inputs, b.outputs);
}

}  // namespace shardcheck
