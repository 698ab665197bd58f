#include "python/bridge/rejections.h"

#include <algorithm>
#include <utility>

namespace shardcheck {
namespace {

thread_local const RejectionWatch* current = nullptr;

}  // namespace

class RejectionWatch::WatchedKernel final : public Kernel {
 public:
  WatchedKernel(std::shared_ptr<Kernel> kernel, std::shared_ptr<Tally> tally)
      : kernel_(std::move(kernel)), tally_(std::move(tally)) {}

  Status run(TensorList inputs, Tensors& outputs) override {
    Status status = kernel_->run(inputs, outputs);
    if (status) tally_->has_succeeded = true;
    if (!tally_->has_succeeded) ++tally_->rejections[status.error()];
    return status;
  }

 private:
  std::shared_ptr<Kernel> kernel_;
  std::shared_ptr<Tally> tally_;
};

RejectionWatch::RejectionWatch(std::string op)
    : op_(std::move(op)), outer_(std::exchange(current, this)) {}

RejectionWatch::~RejectionWatch() { current = outer_; }

std::optional<std::string> RejectionWatch::only_complaint() const {
  if (tally_->has_succeeded || tally_->rejections.empty()) return std::nullopt;
  const auto count = [](const auto& entry) { return entry.second; };
  return std::ranges::max_element(tally_->rejections, {}, count)->first;
}

std::shared_ptr<Kernel> RejectionWatch::watched(std::shared_ptr<Kernel> kernel,
                                                const Operator& op) {
  if (current == nullptr || current->tally_->has_succeeded || current->op_ != op.name()) {
    return kernel;
  }
  return std::make_shared<WatchedKernel>(std::move(kernel), current->tally_);
}

}  // namespace shardcheck
