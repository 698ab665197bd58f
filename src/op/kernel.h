#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/expected.h"
#include "mesh/placement.h"
#include "tensor/tensor.h"

namespace shardcheck {

/// An operator with every argument fixed but its tensors. One thread uses it at a time.
class Kernel {
 public:
  virtual ~Kernel() = default;

  /// Appends the tensor outputs to `outputs`, and leaves `inputs` as they are. The inputs' shapes
  /// may differ from the call's: a rank passes its locals.
  virtual Status run(TensorList inputs, Tensors& outputs) = 0;
};

/// The kernel whose `run` is `body`.
template <class Body>
std::shared_ptr<Kernel> make_kernel(Body body) {
  struct Made final : Kernel, Body {
    explicit Made(Body body) : Body(std::move(body)) {}
    Status run(TensorList inputs, Tensors& outputs) override { return (*this)(inputs, outputs); }
  };
  return std::make_shared<Made>(std::move(body));
}

/// What a system that places its own outputs, such as DTensor, says of one.
struct Label {
  /// Nothing if no layout can say it. The output is then not judged.
  std::optional<Layout> layout;
  Shape shape;
  DType dtype = DType::Float32;
  /// What messages call the output, if its position would say little: "x0.grad".
  std::string name;
};

/// One run of an operator on all ranks.
struct MeshRun {
  enum class End : uint8_t {
    Finished,
    /// A rank's kernel rejected its locals, which refutes the rule.
    Raised,
    /// The operator makes no claim for these inputs, so the run shows nothing.
    Declined,
  };

  /// `inputs[rank]` and `outputs[rank]`.
  std::vector<Tensors> inputs;
  std::vector<Tensors> outputs;
  /// If not empty, one for each output. They take the place of the rule's output layouts.
  std::vector<Label> labels;
  End end = End::Finished;
  std::string message;

  void raise(int rank, const std::string& error) {
    end = End::Raised;
    message = "rank " + std::to_string(rank) + ": " + error;
  }
  void decline(std::string why) {
    end = End::Declined;
    message = std::move(why);
  }
};

/// An operator with its call, mesh and rule fixed, which takes all ranks' locals at once. It fills
/// `run` from `run.inputs`; each rank's outputs start empty. `full` holds the whole inputs.
using MeshKernel = std::function<void(TensorList full, MeshRun& run)>;

}  // namespace shardcheck
