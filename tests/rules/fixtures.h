#pragma once

#include "kernels/builtin.h"
#include "op/binding.h"
#include "rules/library.h"
#include "support/catch.h"

namespace shardcheck::rules {

using Texts = std::vector<std::string>;

inline std::shared_ptr<const Operator> builtin(const std::string& name) {
  return kernels::builtin_registry().get("aten." + name);
}

inline TensorSpec floats(const Shape& shape) { return tensor(shape, DType::Float32); }

inline Texts texts_of(const std::vector<Rule>& rules) {
  Texts texts;
  for (const Rule& rule : rules) texts.push_back(to_string(rule));
  return texts;
}

inline Library library_of(std::string_view text) {
  Library library;
  library.add(text, "my.rules", kernels::builtin_registry());
  return library;
}

}  // namespace shardcheck::rules
