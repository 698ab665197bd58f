#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "base/within.h"

namespace shardcheck::json {

inline constexpr size_t kMaxDepth = 32;
inline constexpr size_t kMaxKeys = 256;
inline constexpr size_t kMaxValues = size_t{1} << 25;

struct Member;

/// A parsed JSON value. An accessor throws an InputError that says what it wanted and what it met.
class Node {
 public:
  using Array = std::vector<Node>;
  using Object = std::vector<Member>;
  using State = std::variant<std::monostate, bool, int64_t, double, std::string, Array, Object>;

  State state;

  template <class T>
  bool is() const {
    return std::holds_alternative<T>(state);
  }
  bool is_null() const { return is<std::monostate>(); }

  bool flag() const;
  /// Takes 4.0 for 4.
  int64_t integer(int64_t low = std::numeric_limits<int64_t>::min(),
                  int64_t high = std::numeric_limits<int64_t>::max()) const;
  /// Takes "nan", "inf" and "-inf" too.
  double number() const;
  const std::string& text() const;
  const Array& items() const;
  const Object& members() const;

  /// The member called `key` in any letter case. Null if it is absent or null.
  const Node* find(std::string_view key) const;

  /// `read` of a member that must be there. Errors name the key.
  template <class Read>
  auto get(std::string_view key, Read read) const {
    const Node* member = find(key);
    if (member == nullptr) throw InputError("'" + std::string(key) + "' is missing");
    return within(key, [&] { return read(*member); });
  }

  /// The same into `target`, which stays as it is if there is no such member.
  template <class T, class Read>
  void update(T& target, std::string_view key, Read read) const {
    if (find(key) != nullptr) target = get(key, read);
  }

  [[noreturn]] void fail(std::string_view wanted) const;
};

struct Member {
  std::string key;
  Node value;
};

/// Takes comments, and NaN and Infinity as Python writes them. Throws an InputError for bad syntax,
/// a repeated key or a passed limit.
Node parse(std::string_view text);
/// The same, but several objects, as in JSON Lines, are read as an array.
Node parse_lines(std::string_view text);

/// Whether an array or an object is the first thing after any comments.
bool opens_container(std::string_view text);

/// `text` as a JSON string. Bytes that are not UTF-8 become U+FFFD.
std::string quote(std::string_view text);

inline bool read_flag(const Node& node) { return node.flag(); }
inline int64_t read_count(const Node& node) { return node.integer(0); }
inline std::string read_string(const Node& node) { return node.text(); }

/// The reader of an array of what `read` reads.
template <class Read>
auto each(Read read) {
  return [read](const Node& array) {
    std::vector<std::invoke_result_t<Read, const Node&>> values;
    values.reserve(array.items().size());
    for (const Node& item : array.items()) values.push_back(read(item));
    return values;
  };
}

}  // namespace shardcheck::json
