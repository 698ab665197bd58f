#include "mesh/rule.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace shardcheck {
namespace {

int read_integer(Scanner& scanner, int low, int high, std::string_view what) {
  const auto number = scanner.number();
  if (!number || *number != std::trunc(*number) || *number < low || *number > high) {
    scanner.fail(fmt::format("expected {} from {} to {}", what, low, high));
  }
  return static_cast<int>(*number);
}

void skip_keyword(Scanner& scanner, std::string_view keyword) {
  if (scanner.accept(keyword)) scanner.expect("=");
}

/// Consumes an opening bracket, and returns the one that closes it. Empty if none comes next.
std::string_view accept_bracket(Scanner& scanner) {
  if (scanner.accept("(")) return ")";
  return scanner.accept("[") ? "]" : "";
}

Placement read_shard(Scanner& scanner, bool strided) {
  const std::string_view close = accept_bracket(scanner);
  if (close.empty()) scanner.fail("expected a dimension, as in S(0)");
  skip_keyword(scanner, "dim");
  const int dim = read_integer(scanner, -kMaxDims, kMaxDims - 1, "a dimension");
  int split_factor = 1;
  if (strided) {
    scanner.expect(",");
    skip_keyword(scanner, "split_factor");
    skip_keyword(scanner, "sf");
    split_factor = read_integer(scanner, 1, kMaxElements, "a split factor");
  }
  scanner.expect(close);
  return Placement::shard(dim, split_factor);
}

Placement read_partial(Scanner& scanner) {
  const std::string_view close = accept_bracket(scanner);
  if (close.empty() || scanner.accept(close)) return Placement::partial(Reduction::Sum);
  skip_keyword(scanner, "reduce_op");
  const auto skip_quote = [&] { return scanner.accept("'") || scanner.accept("\""); };
  skip_quote();
  const auto reduction = find_reduction(scanner.word());
  if (!reduction) scanner.fail("expected sum, avg, min, max or product");
  skip_quote();
  scanner.expect(close);
  return Placement::partial(*reduction);
}

Placement read_norm(Scanner& scanner) {
  scanner.expect("(");
  skip_keyword(scanner, "norm_type");
  const auto order = scanner.number();
  if (!order || *order == 0 || !std::isfinite(*order)) {
    scanner.fail("expected a finite order other than 0");
  }
  scanner.expect(")");
  return Placement::partial(Reduction::Norm, *order);
}

Placement read_placement(Scanner& scanner) {
  const std::string name = lowercase(scanner.word());
  if (name == "r" || name == "replicate" || name == "replicated") {
    if (scanner.accept("(")) scanner.expect(")");
    return Placement::replicate();
  }
  if (name == "s" || name == "shard") return read_shard(scanner, false);
  if (name == "_s" || name == "_stridedshard") return read_shard(scanner, true);
  if (name == "p" || name == "partial") return read_partial(scanner);
  if (name == "_normp" || name == "_normpartial") return read_norm(scanner);
  if (const auto placement = find_placement(name)) return *placement;
  scanner.fail("expected a placement: R, S(d), _S(d, f) or P(kind)");
}

/// DTensor prints a layout as a tuple, so parentheses and a trailing comma are read too.
Layout read_layout(Scanner& scanner) {
  const std::string_view close = accept_bracket(scanner);
  if (close.empty()) return {read_placement(scanner)};
  Layout layout;
  do {
    if (!layout.empty() && scanner.accept(close)) return layout;
    if (layout.size() == kMaxMeshDims) {
      scanner.fail(fmt::format("a mesh has at most {} dimensions", kMaxMeshDims));
    }
    layout.push_back(read_placement(scanner));
  } while (scanner.accept(","));
  scanner.expect(close);
  return layout;
}

std::optional<Layout> read_output(Scanner& scanner) {
  if (Scanner ahead = scanner; ahead.word() == "_") {
    scanner = ahead;
    return std::nullopt;
  }
  return read_layout(scanner);
}

bool accept_arrow(Scanner& scanner) { return scanner.accept("->") || scanner.accept("\u2192"); }

std::partial_ordering compare(const Layout& a, const Layout& b) {
  return std::lexicographical_compare_three_way(a.begin(), a.end(), b.begin(), b.end());
}

}  // namespace

std::string to_string(const Rule& rule) {
  std::string text = join(rule.inputs, ", ", [](const Layout& in) { return to_string(in); });
  text += text.empty() ? "-> " : " -> ";
  text += join(rule.outputs, ", ", [](const auto& out) { return out ? to_string(*out) : "_"; });
  return rule.rewrite.empty() ? text : text + " with " + rule.rewrite;
}

Rule parse_rule(std::string_view text) {
  Scanner scanner(text, "rule");
  Rule rule;
  if (!accept_arrow(scanner)) {
    do rule.inputs.push_back(read_layout(scanner));
    while (scanner.accept(","));
    if (!accept_arrow(scanner)) scanner.fail("expected ',' or '->'");
  }
  do rule.outputs.push_back(read_output(scanner));
  while (scanner.accept(","));
  if (scanner.accept("with")) {
    rule.rewrite = lowercase(scanner.word());
    if (rule.rewrite.empty()) scanner.fail("expected the name of a rewrite");
  }
  if (!scanner.at_end()) scanner.fail("expected ',' or the end of the rule");

  const auto differs = [axes = axes_of(rule)](const std::optional<Layout>& layout) {
    return layout && layout->size() != axes;
  };
  if (std::ranges::any_of(rule.inputs, differs) || std::ranges::any_of(rule.outputs, differs)) {
    scanner.fail("every tensor needs the same number of placements, one for each mesh dimension");
  }
  return rule;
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
  Scanner scanner(text, "placement");
  const Layout layout = read_layout(scanner);
  if (!scanner.at_end()) scanner.fail("expected the end of the placement");
  return layout;
}

int axes_of(const Rule& rule) {
  if (!rule.inputs.empty()) return rule.inputs[0].size();
  for (const auto& layout : rule.outputs) {
    if (layout) return layout->size();
  }
  return 1;
}

bool listed_before(const Rule& a, const Rule& b) {
  if (a.rewrite != b.rewrite) return a.rewrite < b.rewrite;
  const auto inputs = std::lexicographical_compare_three_way(
      a.inputs.begin(), a.inputs.end(), b.inputs.begin(), b.inputs.end(), compare);
  if (std::is_neq(inputs)) return std::is_lt(inputs);
  return std::ranges::lexicographical_compare(
      a.outputs, b.outputs, [](const auto& x, const auto& y) {
        return x && y ? std::is_lt(compare(*x, *y)) : y.has_value();
      });
}

}  // namespace shardcheck
