#pragma once

#include <map>
#include <string>

#include "kernels/definition.h"
#include "op/registry.h"

namespace shardcheck::kernels {

/// The operators that the rows of a table define.
class TableRegistry final : public Registry {
 public:
  explicit TableRegistry(const Table& table, std::string advice = "");

  const std::vector<std::string>& names() const override { return names_; }
  std::shared_ptr<const Operator> get(const std::string& name) const override {
    return make_operator(definitions_.at(name));
  }
  std::string advice() const override { return advice_; }

 private:
  std::map<std::string, Definition> definitions_;
  std::vector<std::string> names_;
  std::string advice_;
};

/// The reference kernels.
const Registry& builtin_registry();

}  // namespace shardcheck::kernels
