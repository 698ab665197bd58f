#pragma once

#include "search/case.h"
#include "support/builtin.h"

namespace shardcheck::testing {

using Texts = std::vector<std::string>;

inline const Schema& schema_of(const std::string& name) {
  return builtin_op("aten." + name).schema();
}

/// `placements` is the left side of a rule.
inline Case case_of(const std::string& name, Value::List args, const Mesh& mesh = {2},
                    const std::string& placements = "") {
  return {bind_positional(schema_of(name), std::move(args)), mesh,
          placements.empty() ? Inputs() : parse_rule(placements + " -> _").inputs};
}

inline const Shape& shape_of(const Case& example, size_t input = 0) {
  return example.call.tensors()[input]->shape;
}

}  // namespace shardcheck::testing
