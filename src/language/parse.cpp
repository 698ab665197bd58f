#include "language/parse.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

#include "base/grammar.h"
#include "base/text.h"
#include "language/reading.h"

namespace shardcheck::rules {
namespace {

namespace peg = tao::pegtl;
using grammar::Do, grammar::Literal, grammar::On, grammar::Text;
using peg::one, peg::opt, peg::seq, peg::sor, peg::star;

/// These bound the depth of the parser's recursion and of the trees that it builds.
constexpr size_t kLongestLine = 2000;
constexpr int kDeepestNesting = 32;

/// The grammar never backtracks over an action, so its actions build the tree on one stack.
struct Stack {
  std::string_view line;
  std::vector<Expr> nodes;
  /// Where the arguments of each unfinished node begin. Its head lies just below them.
  std::vector<size_t> marks;

  int column_of(std::string_view at) const { return static_cast<int>(at.data() - line.data()) + 1; }
  void push(std::string name, std::string_view at) {
    nodes.push_back({.kind = Expr::Kind::Name, .name = std::move(name), .column = column_of(at)});
  }

  template <Text What>
  void missing(std::string_view at) const {
    throw SyntaxError(column_of(at), fmt::format("expected {}", fmt::join(What.letters, "")));
  }
  template <Text Name>
  void head(std::string_view at) {
    push({Name.letters.begin(), Name.letters.end()}, at);
  }
  void name(std::string_view text) { push(std::string(text), text); }
  void word(std::string_view text) { push(lowercase(text), text); }

  /// Slips the operator in below its left operand, which is on the stack already.
  void infix(std::string_view text) {
    std::string sign = text == "[" ? "[]" : lowercase(text);
    if (sign.size() > 3) sign = sign[0] == 'n' ? "not in" : "is not";
    push(std::move(sign), text);
    std::swap(nodes.back(), nodes.end()[-2]);
    marks.push_back(nodes.size() - 1);
  }

  void number(std::string_view text) {
    int64_t integer = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), integer);
    const bool whole = end == text.data() + text.size() && error == std::errc();
    const Value value = whole ? Value(integer) : std::strtod(std::string(text).c_str(), nullptr);
    nodes.push_back({.literal = value, .column = column_of(text)});
  }
  void quoted(std::string_view text) {
    const std::string inside(text.substr(1, text.size() - 2));
    nodes.push_back({.literal = inside, .column = column_of(text)});
  }

  void open() { marks.push_back(nodes.size()); }
  void close() {
    const auto first = nodes.begin() + static_cast<std::ptrdiff_t>(marks.back());
    first[-1].kind = Expr::Kind::Apply;
    first[-1].args.assign(std::make_move_iterator(first), std::make_move_iterator(nodes.end()));
    nodes.erase(first, nodes.end());
    marks.pop_back();
  }
};

// clang-format off
struct Blanks : star<sor<peg::blank, peg::utf8::one<0xa0>>> {};
template <class... R> struct Token : seq<R..., Blanks> {};
template <char... C> struct Sign : Token<peg::string<C...>> {};
template <Text Word> struct Keyword : seq<Literal<Word>, peg::not_at<peg::identifier_other>> {};
template <class R, Text What> struct Need : sor<R, Do<&Stack::missing<What>>> {};
template <class R, Text What> struct Commas : seq<R, star<Sign<','>, Need<R, What>>> {};

// Nodes: a head, then what it applies to.
using Open = Do<&Stack::open>;
using Close = Do<&Stack::close>;
template <Text Name, class... R> struct Node : seq<Do<&Stack::head<Name>>, Open, R..., Close> {};
template <class R> using Operator = On<R, &Stack::word>;
template <class Op, class R> struct Prefix : seq<Token<Operator<Op>>, Open, Need<R, "a value">, Close> {};
template <class Op, class R> struct Infix : seq<Token<On<Op, &Stack::infix>>, Need<R, "a value">, Close> {};

// Expressions, with Python's precedence.
struct Expression;
struct Digits : peg::plus<peg::digit> {};
using Number = On<seq<Digits, opt<one<'.'>, star<peg::digit>>, opt<one<'e', 'E'>, opt<one<'+', '-'>>, Digits>>, &Stack::number>;
template <char Q> struct Quoted : seq<one<Q>, star<peg::not_one<Q>>, Need<one<Q>, "a closing quote">> {};
using String = On<sor<Quoted<'\''>, Quoted<'"'>>, &Stack::quoted>;
using Name = On<peg::identifier, &Stack::name>;
struct Label : seq<Token<peg::identifier>, one<'='>, peg::not_at<one<'='>>, Blanks> {};
struct Closing : Need<Sign<')'>, "')'"> {};
struct Arguments : seq<Sign<'('>, Open, opt<Commas<seq<opt<Label>, Expression>, "an argument">>, Closing, Close> {};
struct Index : seq<Infix<one<'['>, Expression>, Need<Sign<']'>, "']'">> {};
struct Named : seq<Token<Name>, opt<sor<Arguments, Index>>> {};
struct Primary : sor<Token<Number>, Token<String>, Named, seq<Sign<'('>, Need<Expression, "a value">, Closing>> {};
struct Signed : sor<Prefix<one<'-'>, Primary>, Primary> {};
struct Product : seq<Signed, star<Infix<one<'*', '%'>, Signed>>> {};
struct Sum : seq<Product, star<Infix<one<'+', '-'>, Product>>> {};
struct Not : Keyword<"not"> {};
struct In : Keyword<"in"> {};
struct Relation : sor<seq<one<'<', '>'>, opt<one<'='>>>, seq<one<'=', '!'>, one<'='>>, In, seq<Not, Blanks, In>,
                      seq<Keyword<"is">, opt<Blanks, Not>>> {};
struct Comparison : seq<Sum, opt<Infix<Relation, Sum>>> {};
struct Negation : sor<Prefix<Not, Comparison>, Comparison> {};
struct Conjunction : seq<Negation, star<Infix<Keyword<"and">, Negation>>> {};
struct Expression : seq<Conjunction, star<Infix<Keyword<"or">, Conjunction>>> {};

// General rules. A placement has the form of a name or a call.
struct ArrowSign : sor<peg::string<'-', '>'>, peg::utf8::one<0x2192>> {};
struct Arrow : Need<Token<ArrowSign>, "',' or '->'"> {};
struct Dots : peg::string<'.', '.', '.'> {};
struct Axes : seq<Sign<'['>, Node<"axes", Need<Commas<Named, "a placement">, "a placement">>, Need<Sign<']'>, "']'">> {};
struct Choice : sor<Axes, Named> {};
struct ItemText : seq<peg::at<sor<one<'['>, peg::identifier_first>>,
                      Node<"item", Choice, star<Sign<'|'>, Need<Choice, "a placement">>, opt<Token<Operator<Dots>>>>> {};
struct Items : Commas<ItemText, "a placement"> {};
struct With : seq<Token<Keyword<"with">>, Node<"with", Need<Token<Name>, "the name of a rewrite">>> {};
struct If : seq<Token<Keyword<"if">>, Node<"if", Need<Expression, "a condition">>> {};
struct For : seq<Token<Keyword<"for">>, Node<"for", Need<Token<Name>, "a variable">, Need<Token<In>, "'in'">,
                 Need<Commas<Token<Name>, "a kind of Partial">, "a kind of Partial">>> {};
struct RuleText : Node<"rule", Node<"inputs", opt<Items>>, Arrow, Node<"outputs", Need<Items, "a placement">>,
                       star<sor<With, If, For>>> {};

// The other lines of a file.
struct OutputCount : seq<Token<Keyword<"outputs">>, Sign<'='>, Node<"count", Need<Expression, "a value">>> {};
struct Given : seq<Keyword<"given">, peg::blank, Blanks, Node<"if", Need<Expression, "a condition">>> {};
using OperatorName = On<peg::plus<sor<peg::identifier_other, one<'.', ':', '*', '?'>>>, &Stack::name>;
struct Headings : Node<"headings", Need<Commas<Token<OperatorName>, "an operator">, "an operator or a rule">, opt<Sign<','>>> {};
struct Line : sor<OutputCount, Given, seq<peg::at<peg::until<sor<ArrowSign, one<'('>>>>, RuleText>, Headings> {};

// Factor notation, in JAX's form and in Shardy's.
struct Batch : seq<Dots, star<peg::digit>> {};
struct JaxDim : sor<Token<Name>, Token<Operator<Batch>>, seq<Sign<'('>, Node<"dim", Need<peg::plus<Token<Name>>, "a factor">>, Closing>> {};
template <Text Side> struct JaxSide : Node<Side, Commas<Node<"mapping", star<peg::not_at<Label>, JaxDim>>, "a factor">> {};
struct Letter : seq<peg::not_at<one<'R', 'S', 'P'>>, peg::alpha, opt<one<'_'>, Digits>> {};
struct SdyDim : seq<peg::at<Letter>, Node<"dim", peg::plus<Operator<Letter>>>, Blanks> {};
struct SdyMapping : seq<Sign<'['>, Node<"mapping", opt<Commas<SdyDim, "a factor">>>, Need<Sign<']'>, "']'">> {};
template <Text Side> struct SdySide : seq<Need<Sign<'('>, "'('">, Node<Side, opt<Commas<SdyMapping, "'['">>>, Closing> {};
struct Size : seq<Token<Name>, Open, Need<Sign<'='>, "'='">, Need<Token<Number>, "a size">, Close> {};
struct Sizes : seq<Sign<'{'>, Node<"sizes", opt<Commas<Size, "a factor">>>, Need<Sign<'}'>, "'}'">> {};
struct FactorList : seq<peg::at<Label>, Token<Name>, Sign<'='>, Need<Sign<'{'>, "'{'">, Open,
                        opt<Commas<Token<Name>, "a factor">>, Need<Sign<'}'>, "'}'">, Close> {};
struct Clauses : star<sor<Sizes, FactorList>> {};
struct SdyStart : Token<Literal<"#sdy.op_sharding_rule<">> {};
struct Sdy : seq<sor<SdyStart, peg::at<Sign<'('>, one<'[', ')'>>>, Node<"shardy", SdySide<"inputs">, Arrow, SdySide<"outputs">, Clauses>,
                 opt<Sign<','>, Token<Literal<"custom">>>, opt<Sign<'>'>>> {};
struct JaxSides : seq<JaxSide<"inputs">, Arrow, JaxSide<"outputs">> {};
struct Quote : Need<Token<one<'\'', '"'>>, "a quote"> {};
struct FactorTuple : seq<Token<Name>, Sign<'='>, Need<Sign<'('>, "'('">, Open, star<Token<String>, opt<Sign<','>>>, Closing, Close> {};
struct Keywords : sor<seq<peg::at<Label, peg::digit>, Node<"sizes", Size>>, seq<peg::at<Label>, FactorTuple>> {};
struct JaxArguments : seq<Token<Literal<"sharding_rule">>, Sign<'='>,
                          Node<"arguments", Quote, JaxSides, Quote, star<Sign<','>, opt<Keywords>>>> {};
struct FactorText : sor<Sdy, JaxArguments, Node<"jax", JaxSides, Clauses>> {};

template <class R> struct Whole : seq<Blanks, Need<R, "a value">, Need<peg::eof, "the end of the line">> {};
// clang-format on

void check_limits(std::string_view text) {
  if (text.size() > kLongestLine) {
    throw SyntaxError(kLongestLine, fmt::format("a line may have {} characters", kLongestLine));
  }
  int depth = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == ')' || text[i] == ']') depth = std::max(depth - 1, 0);
    if ((text[i] == '(' || text[i] == '[') && ++depth > kDeepestNesting) {
      throw SyntaxError(static_cast<int>(i) + 1, "brackets are nested too deeply");
    }
  }
}

template <class Grammar>
Expr parse_tree(std::string_view text) {
  check_limits(text);
  Stack stack{text};
  peg::parse<Whole<Grammar>, grammar::Build>(peg::memory_input<>(text.data(), text.size(), ""),
                                             stack);
  return std::move(stack.nodes.front());
}

void add_line(Expr tree, int line, std::vector<Section>& sections) {
  if (tree.name == "headings") {
    // Headings that follow each other share the rules below them.
    const bool continues = !sections.empty() && sections.back().operators.back().line == line - 1;
    if (!continues) sections.emplace_back();
    for (Expr& name : tree.args) {
      sections.back().operators.push_back({std::move(name.name), line, name.column});
    }
    return;
  }
  if (sections.empty()) throw SyntaxError(tree.column, "expected an operator before its rules");
  Section& section = sections.back();
  if (tree.name == "count") {
    section.output_count = std::move(tree.args[0]);
    section.output_count_line = line;
  } else if (tree.name == "if") {
    section.given.push_back(std::move(tree));
  } else {
    tree.args.insert(tree.args.end(), section.given.begin(), section.given.end());
    section.rules.push_back(read_rule(std::move(tree)));
    section.rules.back().line = line;
  }
}

}  // namespace

Expr parse_expr(std::string_view text) { return parse_tree<Expression>(text); }

GeneralRule parse_general_rule(std::string_view text) {
  return read_rule(parse_tree<RuleText>(text));
}

void at_line(std::string_view source, int line, const std::function<void()>& read) {
  try {
    read();
  } catch (const SyntaxError& error) {
    throw InputError(fmt::format("{}:{}:{}: {}", source, line, error.column(), error.what()));
  }
}

std::vector<Section> parse_rules_file(std::string_view text, std::string_view source) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  std::vector<Section> sections;
  for (int line = 1; !text.empty(); ++line) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    const std::string_view code = text.substr(0, std::min(end, text.substr(0, end).find('#')));
    if (!trim(code).empty()) {
      at_line(source, line, [&] { add_line(parse_tree<Line>(code), line, sections); });
    }
    text.remove_prefix(std::min(text.size(), end + (text.substr(end, 2) == "\r\n" ? 2 : 1)));
  }
  return sections;
}

std::variant<GeneralRule, FactorRule> parse_claim(std::string_view text) {
  try {
    return parse_general_rule(text);
  } catch (const SyntaxError& as_placements) {
    try {
      return read_factors(parse_tree<FactorText>(text));
    } catch (const SyntaxError& as_factors) {
      // The reading that got further is the one that was meant.
      const auto& error = as_factors.column() < as_placements.column() ? as_placements : as_factors;
      std::string problem = error.what();
      if (problem.starts_with("expected") && text.find(" if ") == std::string_view::npos) {
        problem += "; a rule is like 'S(1), S(0) -> P(sum)' or, in factors, 'm k, k n -> m n'";
      }
      throw SyntaxError(error.column(), problem);
    }
  }
}

}  // namespace shardcheck::rules
