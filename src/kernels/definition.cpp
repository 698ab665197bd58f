#include "kernels/definition.h"

#include <algorithm>
#include <stdexcept>

#include "kernels/conventional.h"
#include "op/binding.h"

namespace shardcheck::kernels {
namespace {

bool names_complex_dtype(const Argument& arg) {
  return arg.value.is<DType>() && is_complex(arg.value.as<DType>());
}

class FunctionKernel final : public Kernel {
 public:
  FunctionKernel(Function function, const Call& call)
      : function_(function),
        slots_(slots_of(call)),
        wants_complex_(std::ranges::any_of(call.args, names_complex_dtype)) {}

  Status run(TensorList inputs, Tensors& outputs) override {
    if (wants_complex_ || std::ranges::any_of(inputs, is_complex, &Tensor::dtype)) {
      return reject("built-in kernels take no complex tensors; use --kernels torch");
    }
    try {
      return function_(slots_, inputs, outputs);
    } catch (const std::length_error& past_limit) {
      return reject(past_limit.what());
    }
  }

 private:
  Function function_;
  std::vector<Slot> slots_;
  bool wants_complex_;
};

class DefinedOperator final : public ConventionalOperator {
 public:
  explicit DefinedOperator(const Definition& definition)
      : definition_(definition), schema_(parse_schema(definition.schema)) {
    if (definition.kernel.arity() > schema_.parameters.size()) {
      throw std::logic_error(schema_.name + ": the kernel has more parameters than the schema");
    }
  }

  const Schema& schema() const override { return schema_; }

  std::shared_ptr<Kernel> bind(const Call& call) const override {
    return std::make_shared<FunctionKernel>(definition_.kernel, call);
  }

  std::optional<Call> generate(Draw& draw) const override {
    if (definition_.generator == nullptr) return std::nullopt;
    return bind_positional(schema_, definition_.generator(draw));
  }

  MeshKernel distribute(const Distribution& distribution) const override {
    const Rewrite* rewrite = find_rewrite(distribution.rule.rewrite);
    return rewrite != nullptr ? rewrite->distribute(*this, distribution)
                              : Operator::distribute(distribution);
  }

  std::vector<std::string> rewrites() const override {
    std::vector<std::string> names;
    for (const Rewrite& rewrite : definition_.rewrites) names.emplace_back(rewrite.name);
    return names;
  }

  std::vector<Scheme> schemes(const Call& call) const override {
    std::vector<Scheme> schemes;
    for (const Rewrite& rewrite : definition_.rewrites) {
      for (auto& inputs : rewrite.schemes(call)) {
        schemes.push_back({std::string(rewrite.name), std::move(inputs)});
      }
    }
    return schemes;
  }

  std::optional<int> logical_ndim(const Call& call, const std::string& name,
                                  size_t input) const override {
    const Rewrite* rewrite = find_rewrite(name);
    if (rewrite == nullptr || rewrite->logical_ndim == nullptr) return std::nullopt;
    return rewrite->logical_ndim(call, input);
  }

  bool checks_everything() const override { return true; }

 private:
  const Rewrite* find_rewrite(std::string_view name) const {
    const auto found = std::ranges::find(definition_.rewrites, name, &Rewrite::name);
    return found == definition_.rewrites.end() ? nullptr : &*found;
  }

  Definition definition_;
  Schema schema_;
};

}  // namespace

std::shared_ptr<const Operator> make_operator(const Definition& definition) {
  return std::make_shared<DefinedOperator>(definition);
}

}  // namespace shardcheck::kernels
