#pragma once

#include <map>

#include "kernels/builtin.h"
#include "op/binding.h"
#include "support/generators.h"

namespace shardcheck::testing {

/// It lasts as long as the tests, as generators need.
inline const Operator& builtin_op(const std::string& name) {
  static std::map<std::string, std::shared_ptr<const Operator>> ops;
  if (!ops.contains(name)) ops[name] = kernels::builtin_registry().get(name);
  return *ops[name];
}

/// Within a law: any built-in ATen operator.
inline const Operator& any_op() {
  static const std::vector<std::string> names = kernels::builtin_registry().match("aten.*");
  return builtin_op(*rc::gen::noShrink(rc::gen::elementOf(names)));
}

inline TensorSpec f32(const Shape& shape) { return tensor(shape, DType::Float32); }

}  // namespace shardcheck::testing
