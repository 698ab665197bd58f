#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "op/operator.h"

namespace shardcheck {

/// A set of operators, such as the built-in ones or PyTorch's.
class Registry {
 public:
  virtual ~Registry() = default;

  /// Every full name, sorted: "aten.sum.dim_IntList".
  virtual const std::vector<std::string>& names() const = 0;
  /// `name` is one of `names()`.
  virtual std::shared_ptr<const Operator> get(const std::string& name) const = 0;

  /// The operators that `pattern` means in some other naming, if it matches none of `names()`.
  virtual std::vector<std::string> aliased(const std::string& /*pattern*/) const { return {}; }

  /// A sentence on where to find an operator that is not here.
  virtual std::string advice() const { return ""; }

  /// The full names that `pattern` stands for. It is a full name, a name without its overload or
  /// its namespace, or a glob of one; also in the forms "aten::mm" and "torch.ops.aten.mm".
  /// Throws an InputError, with the nearest name, if there are none.
  std::vector<std::string> match(std::string_view pattern) const;

  /// The one overload that `pattern` means for a call with these arguments. Throws an InputError.
  std::shared_ptr<const Operator> resolve(std::string_view pattern, const Call& given) const;
};

}  // namespace shardcheck
