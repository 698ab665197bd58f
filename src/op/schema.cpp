#include "op/schema.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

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

/// Skips to the parenthesis that closes the one just read, and says whether a `!` was inside.
bool skip_parentheses(Scanner& scanner) {
  bool mutated = false;
  while (true) {
    scanner.until("()!");
    if (scanner.accept("!")) {
      mutated = true;
    } else if (scanner.accept("(")) {
      mutated = skip_parentheses(scanner) || mutated;
    } else {
      scanner.expect(")");
      return mutated;
    }
  }
}

Type read_type(Scanner& scanner) {
  Type type{.name = std::string(scanner.word())};
  while (scanner.accept(".")) type.name = scanner.word();
  type.base = base_named(type.name);
  while (true) {
    if (scanner.accept("(")) {
      type.mutated = skip_parentheses(scanner) || type.mutated;
    } else if (scanner.accept("?")) {
      type.optional = true;
    } else if (scanner.accept("[")) {
      if (type.list) type.base = Base::Other;
      type.list = true;
      type.optional_items = std::exchange(type.optional, false);
      constexpr double kLongest = 1000;
      const double length = scanner.number().value_or(0);
      if (!(length >= 0 && length <= kLongest)) scanner.fail("expected a length from 0 to 1000");
      type.length = static_cast<int>(length);
      scanner.expect("]");
    } else {
      return type;
    }
  }
}

/// Reads up to and including the closing quote. Of the escapes, only `\\` and the quote are
/// decoded.
std::string read_string(Scanner& scanner, std::string_view quote) {
  const std::string stops = std::string(quote) + '\\';
  std::string text(scanner.until(stops));
  while (scanner.accept("\\")) {
    if (scanner.accept("\\")) {
      text += '\\';
    } else if (scanner.accept(quote)) {
      text += quote;
    }
    text += scanner.until(stops);
  }
  scanner.expect(quote);
  return text;
}

Value read_default(Scanner& scanner) {
  if (scanner.accept("[")) {
    Value::List items;
    while (!scanner.accept("]")) {
      if (!items.empty()) scanner.expect(",");
      items.push_back(read_default(scanner));
    }
    return items;
  }
  for (const std::string_view quote : {"\"", "'"}) {
    if (scanner.accept(quote)) return read_string(scanner, quote);
  }
  const std::string_view token = trim(scanner.until(",)]"));
  if (token == "None") return {};
  if (token == "True" || token == "False") return token == "True";
  const char* begin = std::to_address(token.begin());
  const char* end = std::to_address(token.end());
  if (int64_t integer = 0; std::from_chars(begin, end, integer).ptr == end) return integer;
  if (double real = 0; std::from_chars(begin, end, real).ptr == end) return real;
  return std::string(token);
}

/// Reads up to and including the closing parenthesis.
std::vector<Parameter> read_parameters(Scanner& scanner) {
  std::vector<Parameter> parameters;
  if (scanner.accept(")")) return parameters;
  bool keyword_only = false;
  do {
    if (scanner.accept("*")) {
      keyword_only = true;
    } else if (!scanner.accept("...")) {
      Parameter parameter{.type = read_type(scanner), .keyword_only = keyword_only};
      parameter.name = scanner.word();
      if (scanner.accept("=")) parameter.default_value = read_default(scanner);
      parameters.push_back(std::move(parameter));
    }
  } while (scanner.accept(","));
  scanner.expect(")");
  return parameters;
}

}  // namespace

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
  Scanner scanner(text, "schema");
  Schema schema{.name = operator_name(text), .text = std::string(text)};
  scanner.until("(");
  scanner.expect("(");
  schema.parameters = read_parameters(scanner);
  scanner.expect("->");
  if (scanner.accept("(")) {
    schema.returns = read_parameters(scanner);
  } else if (!scanner.accept("...")) {
    schema.returns.push_back({.type = read_type(scanner)});
    schema.returns.back().name = scanner.word();
  }
  return schema;
}

}  // namespace shardcheck
