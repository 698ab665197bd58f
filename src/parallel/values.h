#pragma once

#include <functional>
#include <span>

#include "base/random.h"
#include "mesh/mesh.h"
#include "op/trace.h"

namespace shardcheck::parallel {

/// One of the tensors that a training step is a function of.
struct ModelInput {
  enum class Role : uint8_t { Data, Weight, Cotangent };

  Role role = Role::Data;
  /// Only the shape and dtype of a cotangent's count.
  Tensor example;
};

/// The values of a model's trials. The first has the example's own. The engine's regimes would not
/// do: a deep model has no finite result on them, and refuses most integers.
class ModelValues {
 public:
  /// `call` has the user's ranges and fixed values, and `trace` is of the plain model.
  ModelValues(std::span<const ModelInput> inputs, const Call& call, const Mesh& mesh,
              const Trace& trace);

  void draw(int64_t attempt, Random& random, Tensors& inputs) const;

 private:
  /// For each input, its value in a later trial.
  std::vector<std::function<Tensor(int64_t attempt, Random&)>> draws_;
  /// Nothing for a cotangent.
  std::vector<std::optional<Tensor>> examples_;
};

/// Whether a float tensor looks like a mask, whose gradient nobody wants: it has just two values of
/// which one is 0, or some that are not finite.
bool is_mask(const Tensor& example);

}  // namespace shardcheck::parallel
