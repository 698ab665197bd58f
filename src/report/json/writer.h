#pragma once

#include <concepts>
#include <cstdint>
#include <ranges>
#include <string>
#include <string_view>

#include "report/report.h"

namespace shardcheck::json {

/// Appends JSON to a string as it is given. `ordered_json::dump` cannot put one rule on a line, and
/// pinned calls' seeds are derived from this text. Its tree also takes twice the time and memory:
/// 48 ms and 27 MB against 22 ms and 12 MB, for a report of 4 MB.
class Writer {
 public:
  Writer& key(std::string_view name);

  void write(None) { add("null"); }
  void write(bool flag) { add(flag ? "true" : "false"); }
  void write(std::integral auto integer) { add(std::to_string(static_cast<int64_t>(integer))); }
  /// NaN and the infinities become strings.
  void write(double real);
  void write(std::string_view text);

  void write(const Tensor& tensor);
  void write(const Value& value);
  void write(const Call& call);
  void write(const Mesh& mesh) { write(mesh.sizes()); }
  void write(const Notes& notes);
  void write(const std::string& text) { write(std::string_view(text)); }
  void write(const Rule& rule) { write(to_string(rule)); }
  void write(Verdict verdict) { write(name_of(verdict)); }
  void write(Reason reason) { write(name_of(reason)); }
  void write(DType dtype) { write(to_string(dtype)); }
  void write(Reduction reduction) { write(to_string(reduction)); }
  /// Just the flat array of its elements.
  void write_values(const Tensor& tensor);

  template <class T>
  void write(const std::optional<T>& item) {
    item ? write(*item) : write(None());
  }
  template <std::ranges::range Items>
  void write(const Items& items) {
    array(items, [&](const auto& item) { write(item); });
  }
  template <class T>
    requires requires(Writer& out, const T& item) { fields(out, item); }
  void write(const T& item) {
    object([&] { fields(*this, item); });
  }

  /// Members, as fields.h describes them. Writing needs no `read`.
  void written_if(bool wanted, std::string_view name, const auto& item, auto... /*read*/) {
    if (wanted) key(name).write(item);
  }
  void required(std::string_view name, const auto& item, auto /*read*/) { key(name).write(item); }
  void always(std::string_view name, const auto& item, auto /*read*/) { key(name).write(item); }
  template <class T>
  void optional(std::string_view name, const T& item, auto... /*read*/) {
    written_if(item != T(), name, item);
  }
  void nested(std::string_view name, auto list) {
    key(name).object([&] { list(*this); });
  }

  template <class WriteMembers>
  void object(WriteMembers write_members) {
    open('{');
    write_members();
    close('}');
  }
  template <class Items, class WriteItem>
  void array(const Items& items, WriteItem write_item) {
    open('[');
    for (const auto& item : items) write_item(item);
    close(']');
  }

  /// Starts the next item or member on a line of its own.
  void break_line(int indent) { indent_ = indent; }

  std::string take() { return std::move(text_); }

 private:
  void add(std::string_view item);
  void open(char bracket);
  void close(char bracket);
  void write_element(double real);
  void write_spec(const TensorSpec& spec);

  std::string text_;
  bool follows_item_ = false;
  int indent_ = 0;
};

}  // namespace shardcheck::json
