#include "report/call_text.h"

#include <fmt/ranges.h>

#include <cmath>

#include "base/grammar.h"
#include "base/text.h"
#include "report/json/read.h"
#include "report/json/writer.h"

namespace shardcheck {
namespace {

using json::Node;

constexpr int64_t kMostValues = 1024;

std::string narrowing_of(const TensorSpec& tensor) {
  std::vector<std::string> parts;
  if (tensor.range)
    parts.push_back(fmt::format("range=[{}, {}]", tensor.range->low, tensor.range->high));
  if (!tensor.also.empty()) parts.push_back(fmt::format("also=[{}]", fmt::join(tensor.also, ", ")));
  if (tensor.values && tensor.values->numel() > kMostValues) {
    parts.emplace_back("values=...");
  } else if (tensor.values) {
    json::Writer out;
    out.write_values(*tensor.values);
    parts.push_back("values=" + std::string(trim(out.take())));
  }
  return parts.empty() ? "" : "{" + join(parts, ", ") + "}";
}

std::string full_text(const Value& value) {
  if (value.is<Value::List>()) return "[" + join(value.as<Value::List>(), ", ", full_text) + "]";
  return to_string(value) + (value.is<TensorSpec>() ? narrowing_of(value.as<TensorSpec>()) : "");
}

Node node_spelled(std::string_view word) {
  const std::string name = lowercase(word);
  if (name == "none") return {};
  if (name == "true" || name == "false") return name == "true";
  const auto number = parse_number(word.substr(0, number_length(word)));
  if (!number) return word;
  return std::isfinite(*number) ? json::parse(word) : Node(*number);
}

}  // namespace

namespace grammar::call_text {
namespace {

/// Builds the JSON of the same arguments, whose reader knows what is valid.
struct Builder {
  /// The call, and the values in it that are not finished yet.
  std::vector<std::pair<std::string, Node>> open = {{"", Node::object()}};

  void enter(std::string_view key) {
    if (open.size() > json::kMaxDepth) fail(key, "brackets are nested too deeply");
    open.emplace_back(key, Node::array());
  }
  void leave() {
    auto [key, value] = std::move(open.back());
    open.pop_back();
    if (top().is_array()) return top().push_back(std::move(value));
    // A repeated argument stays, for binding to refuse.
    top().get_ref<Node::object_t&>().emplace_back(std::move(key), std::move(value));
  }
  void quoted(std::string_view text) { top() = text; }
  void dtype(std::string_view name) {
    top() = Node::object({{"dtype", trim(name)}});
    open.emplace_back("shape", Node::array());
  }
  void bare(std::string_view text) { top() = node_spelled(trim(text)); }
  Node& top() { return open.back().second; }
};

// clang-format off
struct Any;
struct Members : Commas<seq<Word<&Builder::enter>, Expect<"=">, On<Any, &Builder::leave>>> {};
struct Items : seq<Sign<"[">, sor<Sign<"]">, seq<Commas<seq<Do<&Builder::enter>, On<Any, &Builder::leave>>>, Expect<"]">>>> {};
template <Text Quote> struct Quoted : seq<Sign<Quote>, On<star<not_one<Quote.letters[0]>>, &Builder::quoted>, Expect<Quote>> {};
struct Bare : star<not_one<',', '[', ']', '{', '}'>> {};
struct Spec : seq<peg::at<Bare, one<'['>>, On<Bare, &Builder::dtype>, On<Items, &Builder::leave>, opt<Sign<"{">, Members, Expect<"}">>> {};
struct Any : sor<seq<Sign<"...">, Fail<"its values were left out; use a claims file">>,
                 Items, Quoted<"'">, Quoted<"\"">, Spec, On<Bare, &Builder::bare>> {};
struct CallText : sor<seq<Blanks, peg::eof>, seq<Members, End<"expected ',' or the end of the call">>> {};
// clang-format on

}  // namespace
}  // namespace grammar::call_text

std::string to_full_text(const Call& call) {
  return join(call.args, ", ",
              [](const Argument& arg) { return arg.name + "=" + full_text(arg.value); });
}

Call parse_call_text(std::string_view text) {
  using namespace grammar::call_text;
  return json::read_call(grammar::parse<CallText, Builder>(text, "the call").top());
}

}  // namespace shardcheck
