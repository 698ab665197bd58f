#pragma once

#include <concepts>

#include "report/json/read.h"
#include "report/json/writer.h"

/// A type lists its members once, in an overload of `fields(io, item)`, where `io` is a `Writer` or
/// a `Reader`. Each line gives a key, the member, and the function that reads it:
///
/// - `required` is always written, and must be there;
/// - `always` is always written, and may be absent;
/// - `optional` is left out if it is empty, zero or false;
/// - `written_if` is left out unless it is wanted;
/// - `nested` is an object whose members are listed on the spot.
namespace shardcheck::json {

/// `T`, which is const while it is written.
template <class Item, class T>
concept Is = std::same_as<const Item, const T>;

struct Reader {
  void required(std::string_view key, auto& item, auto read) const { item = get(node, key, read); }
  void always(std::string_view key, auto& item, auto read) const { update(item, node, key, read); }
  void optional(std::string_view key, auto& item, auto read) const { always(key, item, read); }
  void written_if(bool /*wanted*/, std::string_view key, auto& item, auto read) const {
    always(key, item, read);
  }
  void nested(std::string_view key, auto list) const {
    if (find(node, key) != nullptr) get(node, key, [&](const Node& in) { list(Reader{in}); });
  }
  static void break_line(int /*indent*/) {}

  const Node& node;
};

template <class T>
T read_fields(const Node& node) {
  T item;
  const Reader in{node};
  fields(in, item);
  return item;
}

}  // namespace shardcheck::json
