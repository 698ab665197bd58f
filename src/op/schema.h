#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "op/roles.h"
#include "op/value.h"

namespace shardcheck {

struct Type {
  /// `Other` takes any value as it is: devices, layouts, and a Python function's arguments.
  enum class Base : uint8_t { Tensor, Int, Float, Bool, Scalar, String, DType, Other };

  Base base = Base::Other;
  /// As the schema spells the base: "SymInt", "MemoryFormat".
  std::string name;
  bool optional = false;
  bool list = false;
  /// `Tensor?[]`.
  bool optional_items = false;
  /// The 2 of `int[2]`, to which a lone number is repeated; else 0.
  int length = 0;
  /// `Tensor(a!)`.
  bool mutated = false;
};

struct Parameter {
  std::string name;
  Type type;
  std::optional<Value> default_value;
  bool keyword_only = false;
  Role role = Role::Setting;
};

/// An operator's signature, in ATen's notation.
struct Schema {
  /// "aten.sum.dim_IntList", "aten.mm.default".
  std::string name;
  std::string text;
  std::vector<Parameter> parameters;
  std::vector<Parameter> returns;

  /// Null if there is no such parameter.
  const Parameter* find(std::string_view parameter) const;
};

/// Reads "aten::mm(Tensor self, Tensor mat2) -> Tensor". Throws an InputError.
Schema parse_schema(std::string_view text);

/// The name that `parse_schema` would give, without the cost of the rest.
std::string operator_name(std::string_view schema_text);

}  // namespace shardcheck
