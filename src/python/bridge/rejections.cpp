#include "python/bridge/rejections.h"

#include <algorithm>
#include <utility>

namespace shardcheck {
namespace {

thread_local RejectionWatch* current = nullptr;

}  // namespace

class RejectionWatch::WatchedKernel final : public Kernel {
 public:
  explicit WatchedKernel(std::shared_ptr<Kernel> kernel) : kernel_(std::move(kernel)) {}

  Status run(TensorList inputs, Tensors& outputs) override {
    Status status = kernel_->run(inputs, outputs);
    if (current == nullptr) return status;
    if (status) current->has_succeeded_ = true;
    if (!current->has_succeeded_) ++current->rejections_[status.error()];
    return status;
  }

 private:
  std::shared_ptr<Kernel> kernel_;
};

RejectionWatch::RejectionWatch(std::string op)
    : op_(std::move(op)), outer_(std::exchange(current, this)) {}

RejectionWatch::~RejectionWatch() { current = outer_; }

std::optional<std::string> RejectionWatch::only_complaint() const {
  if (has_succeeded_ || rejections_.empty()) return std::nullopt;
  const auto count = [](const auto& entry) { return entry.second; };
  return std::ranges::max_element(rejections_, {}, count)->first;
}

std::shared_ptr<Kernel> RejectionWatch::watched(std::shared_ptr<Kernel> kernel,
                                                const Operator& op) {
  if (current == nullptr || current->has_succeeded_ || current->op_ != op.name()) {
    return kernel;
  }
  return std::make_shared<WatchedKernel>(std::move(kernel));
}

}  // namespace shardcheck
