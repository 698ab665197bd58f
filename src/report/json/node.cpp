#include "report/json/node.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "tensor/tensor.h"

namespace shardcheck::json {
namespace {

/// What hand editing leaves behind, and how to mend it.
std::string_view hint_for(std::string_view message) {
  const auto has = [&](std::string_view part) {
    return message.find(part) != std::string_view::npos;
  };
  if (has("unexpected ']'") || has("unexpected '}'")) return "; is there a trailing comma?";
  if (has("; expected end of input")) return "; the entries belong in one array";
  return "";
}

/// Builds nodes from the parser's events, and so can refuse a document as soon as it passes a
/// limit.
class Builder {
 public:
  bool null() { return add(std::monostate()); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(int64_t value) { return add(value); }
  bool number_unsigned(uint64_t value) {
    return value <= INT64_MAX ? add(static_cast<int64_t>(value)) : add(static_cast<double>(value));
  }
  bool number_float(double value, const std::string& /*text*/) { return add(value); }
  bool string(std::string& value) { return add(std::move(value)); }
  static bool binary(nlohmann::json::binary_t& /*value*/) { return false; }

  bool start_object(size_t /*size*/) { return open(Node::Object()); }
  bool end_object() { return close(); }
  bool start_array(size_t /*size*/) { return open(Node::Array()); }
  bool end_array() { return close(); }

  bool key(std::string& key) {
    auto& members = std::get<Node::Object>(open_.back().state);
    if (members.size() == kMaxKeys) fail(fmt::format("an object has more than {} keys", kMaxKeys));
    if (std::ranges::find(members, key, &Member::key) != members.end()) {
      fail(fmt::format("the key '{}' is repeated", key));
    }
    members.push_back({std::move(key), Node()});
    return true;
  }

  bool parse_error(size_t /*position*/, const std::string& /*token*/, const std::exception& error) {
    constexpr size_t kShown = 300;
    std::string_view message = error.what();
    message.remove_prefix(message.find("] ") + 2);
    fail(fmt::format("not valid JSON: {}{}", message.substr(0, kShown), hint_for(message)));
  }

  Node take() { return std::move(root_); }

 private:
  bool add(Node::State state) {
    if (++count_ > kMaxValues) fail(fmt::format("there are more than {} values", kMaxValues));
    if (open_.empty()) {
      root_.state = std::move(state);
    } else if (auto* array = std::get_if<Node::Array>(&open_.back().state)) {
      array->push_back({std::move(state)});
    } else {
      std::get<Node::Object>(open_.back().state).back().value.state = std::move(state);
    }
    return true;
  }

  bool open(Node::State container) {
    if (open_.size() == kMaxDepth) {
      fail(fmt::format("the JSON is nested deeper than the limit of {} levels", kMaxDepth));
    }
    open_.push_back({std::move(container)});
    return true;
  }

  bool close() {
    Node finished = std::move(open_.back());
    open_.pop_back();
    return add(std::move(finished.state));
  }

  [[noreturn]] void fail(const std::string& problem) const {
    if (open_.size() < 2 || !open_[0].is<Node::Array>()) throw InputError(problem);
    throw InputError(fmt::format("entry {}: {}", open_[0].items().size() + 1, problem));
  }

  std::vector<Node> open_;
  Node root_;
  size_t count_ = 0;
};

std::string describe(const Node& node) {
  constexpr size_t kShown = 40;
  if (node.is_null()) return "null";
  if (node.is<bool>()) return node.flag() ? "true" : "false";
  if (node.is<int64_t>()) return std::to_string(node.integer());
  if (node.is<double>()) return fmt::format("{}", node.number());
  if (node.is<std::string>()) return fmt::format("\"{:.{}}\"", node.text(), kShown);
  return node.is<Node::Array>() ? "an array" : "an object";
}

template <class T>
const T& expect(const Node& node, std::string_view wanted) {
  if (!node.is<T>()) node.fail(wanted);
  return std::get<T>(node.state);
}

/// The length of the string or comment that `text` starts with, or 0.
size_t inert_length(std::string_view text) {
  size_t end = 0;
  if (text.starts_with('"')) {
    for (end = 1; end < text.size() && text[end] != '"';) end += text[end] == '\\' ? 2 : 1;
    ++end;
  } else if (text.starts_with("//")) {
    end = text.find_first_of("\r\n");
  } else if (text.starts_with("/*")) {
    end = std::min(text.find("*/", 2), text.size()) + 2;
  }
  return std::min(end, text.size());
}

/// The text as the parser takes it, line for line: with Python's NaN and Infinity in quotes, and,
/// if `joins`, with objects that follow each other in one array.
std::string standardized(std::string_view text, bool joins) {
  static const std::vector<std::pair<std::string_view, std::string_view>> kWords = {
      {"NaN", R"("nan")"}, {"Infinity", R"("inf")"}, {"-Infinity", R"("-inf")"}};
  std::string result;
  result.reserve(text.size());
  int64_t depth = 0;
  int64_t objects = 0;
  while (!text.empty()) {
    const auto word = std::ranges::find_if(
        kWords, [&](const auto& each) { return text.starts_with(each.first); });
    if (word != kWords.end()) {
      result += word->second;
      text.remove_prefix(word->first.size());
      continue;
    }
    if (joins && depth == 0 && text[0] == '{' && ++objects > 1) result += ',';
    if (text[0] == '{' || text[0] == '[') ++depth;
    if (text[0] == '}' || text[0] == ']') --depth;
    if (depth == 0 && (text[0] == ',' || text[0] == ']')) joins = false;
    const size_t length = std::max<size_t>(inert_length(text), 1);
    result += text.substr(0, length);
    text.remove_prefix(length);
  }
  return objects > 1 ? "[" + result + "\n]" : result;
}

Node parse_standard(std::string_view text) {
  if (trim(text).empty()) throw InputError("it is empty");
  Builder builder;
  nlohmann::json::sax_parse(text, &builder, nlohmann::json::input_format_t::json, /*strict=*/true,
                            /*ignore_comments=*/true);
  return builder.take();
}

}  // namespace

Node parse(std::string_view text) { return parse_standard(standardized(text, /*joins=*/false)); }

Node parse_lines(std::string_view text) {
  return parse_standard(standardized(text, /*joins=*/true));
}

bool opens_container(std::string_view text) {
  while ((text = trim(text)).starts_with('/') && inert_length(text) > 0) {
    text.remove_prefix(inert_length(text));
  }
  return text.starts_with('[') || text.starts_with('{');
}

std::string quote(std::string_view text) {
  // Nearly all strings are names and rules, and the library's serializer is dear to set up.
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  if (std::ranges::all_of(text, is_plain)) return std::string(1, '"').append(text).append(1, '"');
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

void Node::fail(std::string_view wanted) const {
  throw InputError(fmt::format("expected {}, not {}", wanted, describe(*this)));
}

bool Node::flag() const { return expect<bool>(*this, "true or false"); }
const std::string& Node::text() const { return expect<std::string>(*this, "a string"); }
const Node::Array& Node::items() const { return expect<Array>(*this, "an array"); }
const Node::Object& Node::members() const { return expect<Object>(*this, "an object"); }

int64_t Node::integer(int64_t low, int64_t high) const {
  std::optional<int64_t> value;
  if (is<int64_t>()) value = std::get<int64_t>(state);
  if (const auto* real = std::get_if<double>(&state)) {
    const int64_t truncated = truncate_to_integer(*real);
    if (static_cast<double>(truncated) == *real) value = truncated;
  }
  if (value && *value >= low && *value <= high) return *value;
  if (high != INT64_MAX) fail(fmt::format("an integer from {} to {}", low, high));
  fail(low == INT64_MIN ? "a 64-bit integer" : fmt::format("an integer of at least {}", low));
}

double Node::number() const {
  if (is<int64_t>()) return static_cast<double>(std::get<int64_t>(state));
  if (is<std::string>()) {
    const std::string_view word = trim(text());
    const auto value = parse_number(word.substr(word.starts_with('+') ? 1 : 0));
    if (value && !std::isfinite(*value)) return *value;
  }
  return expect<double>(*this, "a number");
}

const Node* Node::find(std::string_view key) const {
  const auto same_letter = [](unsigned char typed, char wanted) {
    return std::tolower(typed) == wanted;
  };
  for (const Member& member : members()) {
    const bool matches =
        member.key == key ||
        (member.key.size() >= key.size() && std::ranges::equal(trim(member.key), key, same_letter));
    if (matches) return member.value.is_null() ? nullptr : &member.value;
  }
  return nullptr;
}

}  // namespace shardcheck::json
