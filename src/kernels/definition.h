#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "kernels/arguments.h"
#include "op/operator.h"

namespace shardcheck::kernels {

/// Two results, such as values and their indices, without the allocation that `Tensors` costs.
using Pair = std::array<Tensor, 2>;

/// A plain function, called with its parameters unpacked from a call.
///
/// It takes the schema's leading parameters in order, as the types that `unpack` lists, and
/// returns a `Tensor`, a `Pair` or `Tensors`, as `Expected`.
class Function {
 public:
  template <class Result, class... Params>
  // NOLINTNEXTLINE(google-explicit-constructor): a table row names the function as it is.
  Function(Expected<Result> (*function)(Params...))
      : function_(reinterpret_cast<Erased>(function)),
        invoke_(invoke<Result, Params...>),
        arity_(sizeof...(Params)) {}

  /// A lambda that captures nothing.
  template <class Lambda>
    requires std::is_empty_v<Lambda>
  Function(Lambda lambda) : Function(+lambda) {}  // NOLINT(google-explicit-constructor)

  size_t arity() const { return arity_; }

  Status operator()(std::span<const Slot> slots, TensorList inputs, Tensors& outputs) const {
    return invoke_(function_, slots, inputs, outputs);
  }

 private:
  using Erased = void (*)();

  static void append(Tensor& result, Tensors& outputs) { outputs.push_back(std::move(result)); }
  static void append(std::span<Tensor> results, Tensors& outputs) {
    for (Tensor& result : results) outputs.push_back(std::move(result));
  }

  template <class Result, class... Params>
  static Status invoke(Erased erased, std::span<const Slot> slots, TensorList inputs,
                       Tensors& outputs) {
    const auto function = reinterpret_cast<Expected<Result> (*)(Params...)>(erased);
    Expected<Result> result = call_unpacked(function, slots, inputs);
    if (!result) return reject(result.error());
    append(*result, outputs);
    return kOk;
  }

  Erased function_;
  Status (*invoke_)(Erased, std::span<const Slot>, TensorList, Tensors&);
  size_t arity_;
};

/// Draws the values of the schema's leading parameters; the rest take their defaults.
using Generator = Value::List (*)(Draw&);

/// A named way to prepare each rank's arguments or repair its outputs: `... with mask`.
struct Rewrite {
  std::string_view name;
  /// The input placements that discovery tries with it.
  std::vector<std::vector<Placement>> (*schemes)(const Call&) = nullptr;
  MeshKernel (*distribute)(const Operator&, const Distribution&) = nullptr;
  /// See `Operator::logical_ndim`; null if the rewrite sees every input in its own shape.
  std::optional<int> (*logical_ndim)(const Call&, size_t input) = nullptr;
};

/// One row of a family's table.
struct Definition {
  /// As PyTorch prints it.
  std::string_view schema;
  Function kernel;
  Generator generator = nullptr;
  std::span<const Rewrite> rewrites;
};

using Table = std::vector<Definition>;

/// The operator that a row defines.
std::shared_ptr<const Operator> make_operator(const Definition& definition);

}  // namespace shardcheck::kernels
