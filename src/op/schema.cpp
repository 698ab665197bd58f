#include "op/schema.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "base/grammar.h"
#include "base/text.h"

namespace shardcheck {
namespace {

using Base = Type::Base;

Base base_named(std::string_view name) {
  constexpr std::array<std::pair<std::string_view, Base>, 11> kBases = {{
      {"Tensor", Base::Tensor},
      {"int", Base::Int},
      {"SymInt", Base::Int},
      {"DeviceIndex", Base::Int},
      {"float", Base::Float},
      {"SymFloat", Base::Float},
      {"bool", Base::Bool},
      {"SymBool", Base::Bool},
      {"Scalar", Base::Scalar},
      {"str", Base::String},
      {"ScalarType", Base::DType},
  }};
  for (const auto& [spelling, base] : kBases) {
    if (spelling == name) return base;
  }
  return Base::Other;
}

Value value_spelled(std::string_view token) {
  if (token == "None") return {};
  if (token == "True" || token == "False") return token == "True";
  const char* begin = std::to_address(token.begin());
  const char* end = std::to_address(token.end());
  if (int64_t integer = 0; std::from_chars(begin, end, integer).ptr == end) return integer;
  if (double real = 0; std::from_chars(begin, end, real).ptr == end) return real;
  return std::string(token);
}

}  // namespace

namespace grammar::schemas {
namespace {

struct Builder {
  Schema schema;
  Parameter parameter;
  bool keyword_only = false;
  std::string letters;
  /// The lists of a default that are still open.
  std::vector<Value::List> lists;

  void base(std::string_view name) {
    parameter.type = {.base = base_named(name), .name = std::string(name)};
  }
  void mutated() { parameter.type.mutated = true; }
  void optional() { parameter.type.optional = true; }
  void list(std::string_view digits) {
    Type& type = parameter.type;
    if (std::exchange(type.list, true)) type.base = Base::Other;
    type.optional_items = std::exchange(type.optional, false);
    constexpr double kLongest = 1000;
    const double length = parse_number(digits).value_or(0);
    if (!(length >= 0 && length <= kLongest)) fail(digits, "expected a length from 0 to 1000");
    type.length = static_cast<int>(length);
  }
  void name(std::string_view word) { parameter.name = word; }

  void put(Value value) {
    (lists.empty() ? parameter.default_value.emplace() : lists.back().emplace_back()) =
        std::move(value);
  }
  void bare(std::string_view token) { put(value_spelled(trim(token))); }
  void append(std::string_view text) { letters += text; }
  void close_string() { put(std::exchange(letters, {})); }
  void open_list() { lists.emplace_back(); }
  void close_list() {
    Value::List items = std::move(lists.back());
    lists.pop_back();
    put(std::move(items));
  }

  void keywords() { keyword_only = true; }
  void add() {
    parameter.keyword_only = keyword_only;
    parameter.role = conventional_role(parameter);
    schema.returns.push_back(std::exchange(parameter, {}));
  }
  /// What was read before the arrow were the parameters.
  void arrow() {
    schema.parameters.swap(schema.returns);
    keyword_only = false;
  }
};

// clang-format off
struct Alias : seq<Sign<"(">, star<sor<not_one<'(', ')', '!'>, On<one<'!'>, &Builder::mutated>, Alias>>, Expect<")">> {};
struct Suffix : sor<Alias, On<Sign<"?">, &Builder::optional>, seq<Sign<"[">, Number<&Builder::list>, Expect<"]">>> {};
struct Declaration : seq<peg::list<Word<&Builder::base>, Sign<".">>, star<Suffix>, Word<&Builder::name>> {};

/// Of the escapes, only `\\` and the quote are decoded.
template <Text Quote, char Q = Quote.letters[0]>
struct String : seq<Sign<Quote>, peg::list<On<star<not_one<Q, '\\'>>, &Builder::append>,
                                          seq<one<'\\'>, Blanks, opt<On<one<Q, '\\'>, &Builder::append>>>>,
                    Expect<Quote>, Do<&Builder::close_string>> {};
struct Default;
struct Items : sor<Sign<"]">, seq<Default, peg::until<Sign<"]">, Expect<",">, Default>>> {};
struct Default : sor<seq<On<Sign<"[">, &Builder::open_list>, On<Items, &Builder::close_list>>,
                     String<"\"">, String<"'">, On<star<not_one<',', ')', ']'>>, &Builder::bare>> {};

struct Entry : sor<On<Sign<"*">, &Builder::keywords>, Sign<"...">, On<seq<Declaration, opt<Sign<"=">, Default>>, &Builder::add>> {};
struct Entries : sor<Sign<")">, seq<Commas<Entry>, Expect<")">>> {};
struct SchemaText : seq<star<not_one<'('>>, Expect<"(">, Entries, On<Expect<"->">, &Builder::arrow>,
                        sor<seq<Sign<"(">, Entries>, Sign<"...">, On<Declaration, &Builder::add>>> {};
// clang-format on

}  // namespace
}  // namespace grammar::schemas

const Parameter* Schema::find(std::string_view parameter) const {
  const auto found = std::ranges::find(parameters, parameter, &Parameter::name);
  return found == parameters.end() ? nullptr : &*found;
}

std::string operator_name(std::string_view schema_text) {
  std::string name(trim(schema_text.substr(0, schema_text.find('('))));
  if (name.find('.') == std::string::npos) name += ".default";
  if (const size_t colons = name.find("::"); colons != std::string::npos) {
    name.replace(colons, 2, ".");
  }
  return name;
}

Schema parse_schema(std::string_view text) {
  using namespace grammar::schemas;
  Schema schema = grammar::parse<SchemaText, Builder>(text, "schema").schema;
  schema.name = operator_name(text);
  schema.text = text;
  return schema;
}

}  // namespace shardcheck
