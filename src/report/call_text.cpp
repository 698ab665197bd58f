#include "report/call_text.h"

#include <fmt/format.h>

#include <cmath>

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
  if (!tensor.also.empty()) {
    const auto format = [](double number) { return fmt::format("{}", number); };
    parts.push_back("also=[" + join(tensor.also, ", ", format) + "]");
  }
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

/// Builds the JSON of the same arguments, whose reader knows what is valid.
class Reader {
 public:
  explicit Reader(std::string_view text) : scanner_(text, "the call") {}

  Node call() {
    Node::Object arguments;
    if (!scanner_.at_end()) add_members(arguments, 0);
    if (!scanner_.at_end()) scanner_.fail("expected ',' or the end of the call");
    return {std::move(arguments)};
  }

 private:
  void add_members(Node::Object& members, size_t depth) {
    do {
      std::string name(scanner_.word());
      scanner_.expect("=");
      members.push_back({std::move(name), value(depth + 1)});
    } while (scanner_.accept(","));
  }

  Node value(size_t depth) {
    if (depth > json::kMaxDepth) scanner_.fail("brackets are nested too deeply");
    if (scanner_.accept("...")) scanner_.fail("its values were left out; use a claims file");
    if (scanner_.accept("[")) return list(depth);
    for (const std::string_view quote : {"'", "\""}) {
      if (!scanner_.accept(quote)) continue;
      std::string text(scanner_.until(quote));
      scanner_.expect(quote);
      return {std::move(text)};
    }
    const std::string word(trim(scanner_.until(",[]{}")));
    if (scanner_.accept("[")) return tensor(word, depth);
    const std::string name = lowercase(word);
    if (name == "none") return {};
    if (name == "true" || name == "false") return {name == "true"};
    Scanner digits(word, "number");
    const auto number = digits.number();
    if (!number) return {word};
    return std::isfinite(*number) ? json::parse(word) : Node{*number};
  }

  Node list(size_t depth) {
    Node::Array items;
    if (scanner_.accept("]")) return {std::move(items)};
    do items.push_back(value(depth + 1));
    while (scanner_.accept(","));
    scanner_.expect("]");
    return {std::move(items)};
  }

  Node tensor(const std::string& dtype, size_t depth) {
    Node::Object members = {{"dtype", {dtype}}, {"shape", list(depth)}};
    if (scanner_.accept("{")) {
      add_members(members, depth);
      scanner_.expect("}");
    }
    return {std::move(members)};
  }

  Scanner scanner_;
};

}  // namespace

std::string to_full_text(const Call& call) {
  return join(call.args, ", ",
              [](const Argument& arg) { return arg.name + "=" + full_text(arg.value); });
}

Call parse_call_text(std::string_view text) { return json::read_call(Reader(text).call()); }

}  // namespace shardcheck
