#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/within.h"

namespace shardcheck::json {

inline constexpr size_t kMaxDepth = 32;
inline constexpr size_t kMaxKeys = 256;
inline constexpr size_t kMaxValues = size_t{1} << 25;

/// An integer in it is an `int64_t`: `parse` makes a float of a larger one.
using Node = nlohmann::ordered_json;

/// Takes comments, and NaN and Infinity as Python writes them. Throws an InputError for bad syntax,
/// a repeated key or a passed limit.
Node parse(std::string_view text);
/// The same, but several objects, as in JSON Lines, are read as an array.
Node parse_lines(std::string_view text);

/// `text` as a JSON string. Bytes that are not UTF-8 become U+FFFD.
std::string quote(std::string_view text);

/// Throws an InputError that says what was wanted and what `node` is, as each reader below does.
[[noreturn]] void fail(const Node& node, std::string_view wanted);

bool read_flag(const Node& node);
/// Takes 4.0 for 4.
int64_t read_integer(const Node& node, int64_t low = INT64_MIN, int64_t high = INT64_MAX);
inline int64_t read_count(const Node& node) { return read_integer(node, 0); }
/// Takes "nan", "inf" and "-inf" too.
double read_number(const Node& node);
const std::string& read_string(const Node& node);
const Node::array_t& items_of(const Node& node);
const Node::object_t& members_of(const Node& node);

/// The member called `key` in any letter case. Null if it is absent or null.
const Node* find(const Node& object, std::string_view key);

/// `read` of a member that must be there. Errors name the key.
template <class Read>
auto get(const Node& object, std::string_view key, Read read) {
  const Node* member = find(object, key);
  if (member == nullptr) throw InputError("'" + std::string(key) + "' is missing");
  return within(key, [&] { return read(*member); });
}

/// The same into `target`, which stays as it is if there is no such member.
template <class T, class Read>
void update(T& target, const Node& object, std::string_view key, Read read) {
  if (find(object, key) != nullptr) target = get(object, key, read);
}

/// The reader of an array of what `read` reads.
template <class Read>
auto each(Read read) {
  return [read](const Node& array) {
    std::vector<std::decay_t<std::invoke_result_t<Read, const Node&>>> values;
    values.reserve(items_of(array).size());
    for (const Node& item : items_of(array)) values.push_back(read(item));
    return values;
  };
}

}  // namespace shardcheck::json
