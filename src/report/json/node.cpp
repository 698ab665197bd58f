#include "report/json/node.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <optional>

#include "base/text.h"
#include "report/json.h"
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

/// Builds the tree from the parser's events, to refuse a repeated key or a passed limit at once.
/// The library's callback could too, but takes quadratic time on an array of objects.
class Builder {
 public:
  explicit Builder(Node& root) : root_(root) {}

  bool null() { return add(nullptr); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(int64_t value) { return add(value); }
  bool number_unsigned(uint64_t value) {
    return value <= INT64_MAX ? add(static_cast<int64_t>(value)) : add(static_cast<double>(value));
  }
  bool number_float(double value, const std::string& /*text*/) { return add(value); }
  bool string(std::string& value) { return add(std::move(value)); }
  static bool binary(Node::binary_t& /*value*/) { return false; }

  bool start_object(size_t /*size*/) { return add(Node::value_t::object); }
  bool end_object() { return end_array(); }
  bool start_array(size_t /*size*/) { return add(Node::value_t::array); }
  bool end_array() {
    open_.pop_back();
    return true;
  }

  bool key(const std::string& key) {
    if (open_.back()->size() == kMaxKeys)
      fail(fmt::format("an object has more than {} keys", kMaxKeys));
    auto& members = open_.back()->get_ref<Node::object_t&>();
    if (!members.emplace(key, nullptr).second) fail(fmt::format("the key '{}' is repeated", key));
    return true;
  }

  bool parse_error(size_t /*position*/, const std::string& /*token*/, const std::exception& error) {
    constexpr size_t kShown = 300;
    std::string_view message = error.what();
    message.remove_prefix(message.find("] ") + 2);
    fail(fmt::format("not valid JSON: {}{}", message.substr(0, kShown), hint_for(message)));
  }

 private:
  bool add(Node value) {
    if (++count_ > kMaxValues) fail(fmt::format("there are more than {} values", kMaxValues));
    if (value.is_structured() && open_.size() == kMaxDepth) {
      fail(fmt::format("the JSON is nested deeper than the limit of {} levels", kMaxDepth));
    }
    Node& added = next_place() = std::move(value);
    if (added.is_structured()) open_.push_back(&added);
    return true;
  }

  Node& next_place() {
    if (open_.empty()) return root_;
    if (open_.back()->is_array()) return open_.back()->get_ref<Node::array_t&>().emplace_back();
    return open_.back()->get_ref<Node::object_t&>().back().second;
  }

  [[noreturn]] void fail(const std::string& problem) const {
    if (open_.size() < 2 || !root_.is_array()) throw InputError(problem);
    throw InputError(fmt::format("entry {}: {}", root_.size(), problem));
  }

  Node& root_;
  std::vector<Node*> open_;
  size_t count_ = 0;
};

std::string describe(const Node& node) {
  constexpr size_t kShown = 40;
  if (node.is_number_float()) return fmt::format("{}", node.get<double>());
  if (node.is_string()) return fmt::format("\"{:.{}}\"", read_string(node), kShown);
  return node.is_structured() ? fmt::format("an {}", node.type_name()) : node.dump();
}

template <class T>
const T& expect(const Node& node, std::string_view wanted) {
  const T* value = node.get_ptr<const T*>();
  if (value == nullptr) fail(node, wanted);
  return *value;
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
  Node root;
  Builder builder(root);
  Node::sax_parse(text, &builder, Node::input_format_t::json, /*strict=*/true,
                  /*ignore_comments=*/true);
  return root;
}

}  // namespace

Node parse(std::string_view text) {
  const auto has = [&](std::string_view word) { return text.find(word) != std::string_view::npos; };
  if (!has("NaN") && !has("Infinity")) return parse_standard(text);
  return parse_standard(standardized(text, /*joins=*/false));
}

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
  return Node(text).dump(-1, ' ', false, Node::error_handler_t::replace);
}

void fail(const Node& node, std::string_view wanted) {
  throw InputError(fmt::format("expected {}, not {}", wanted, describe(node)));
}

bool read_flag(const Node& node) { return expect<bool>(node, "true or false"); }
const std::string& read_string(const Node& node) { return expect<std::string>(node, "a string"); }
const Node::array_t& items_of(const Node& node) { return expect<Node::array_t>(node, "an array"); }
const Node::object_t& members_of(const Node& node) {
  return expect<Node::object_t>(node, "an object");
}

int64_t read_integer(const Node& node, int64_t low, int64_t high) {
  std::optional<int64_t> value;
  if (node.is_number_integer()) value = node.get<int64_t>();
  if (const auto* real = node.get_ptr<const double*>()) {
    const int64_t truncated = truncate_to_integer(*real);
    if (static_cast<double>(truncated) == *real) value = truncated;
  }
  if (value && *value >= low && *value <= high) return *value;
  if (high != INT64_MAX) fail(node, fmt::format("an integer from {} to {}", low, high));
  fail(node, low == INT64_MIN ? "a 64-bit integer" : fmt::format("an integer of at least {}", low));
}

double read_number(const Node& node) {
  if (node.is_number()) return node.get<double>();
  if (node.is_string()) {
    const std::string_view word = trim(read_string(node));
    const auto value = parse_number(word.substr(word.starts_with('+') ? 1 : 0));
    if (value && !std::isfinite(*value)) return *value;
  }
  fail(node, "a number");
}

const Node* find(const Node& object, std::string_view key) {
  const auto same_letter = [](unsigned char typed, char wanted) {
    return std::tolower(typed) == wanted;
  };
  for (const auto& [name, value] : members_of(object)) {
    if (name == key ||
        (name.size() >= key.size() && std::ranges::equal(trim(name), key, same_letter))) {
      return value.is_null() ? nullptr : &value;
    }
  }
  return nullptr;
}

}  // namespace shardcheck::json
