#include "python/bridge/witness.h"

#include "op/binding.h"

namespace shardcheck {
namespace {

thread_local std::span<char> witness;

class WitnessedKernel final : public Kernel {
 public:
  WitnessedKernel(std::shared_ptr<Kernel> kernel, std::string note)
      : kernel_(std::move(kernel)), note_(std::move(note)) {}

  Status run(TensorList inputs, Tensors& outputs) override {
    if (!witness.empty()) witness[note_.copy(witness.data(), witness.size() - 1)] = 0;
    return kernel_->run(inputs, outputs);
  }

 private:
  std::shared_ptr<Kernel> kernel_;
  std::string note_;
};

}  // namespace

void set_witness(std::span<char> memory) { witness = memory; }

std::shared_ptr<Kernel> witnessed(std::shared_ptr<Kernel> kernel, const Operator& op,
                                  const Call& call) {
  if (witness.empty()) return kernel;
  std::string note = op.name() + "(" + to_string(abridge(op.schema(), call)) + ")";
  return std::make_shared<WitnessedKernel>(std::move(kernel), std::move(note));
}

}  // namespace shardcheck
