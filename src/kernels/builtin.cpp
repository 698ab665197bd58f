#include "kernels/builtin.h"

#include <map>

#include "kernels/families.h"

namespace shardcheck::kernels {
namespace {

class BuiltinRegistry final : public Registry {
 public:
  BuiltinRegistry() {
    for (const auto family : kFamilies) {
      for (const Definition& row : family()) definitions_.emplace(operator_name(row.schema), row);
    }
    for (const auto& [name, row] : definitions_) names_.push_back(name);
  }

  const std::vector<std::string>& names() const override { return names_; }
  std::shared_ptr<const Operator> get(const std::string& name) const override {
    return make_operator(definitions_.at(name));
  }
  std::string advice() const override {
    return "--kernels torch has all of PyTorch's operators, and --import adds your own";
  }

 private:
  std::map<std::string, Definition> definitions_;
  std::vector<std::string> names_;
};

}  // namespace

const Registry& builtin_registry() {
  static const BuiltinRegistry registry;
  return registry;
}

}  // namespace shardcheck::kernels
