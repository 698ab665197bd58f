#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "op/operator.h"

namespace shardcheck {

/// What an operator's kernel says on this thread while the watch lives, until it first succeeds.
/// Whoever draws calls drops the rejected ones, though a broken kernel's error is all there is.
class RejectionWatch {
 public:
  explicit RejectionWatch(std::string op);
  RejectionWatch(const RejectionWatch&) = delete;
  RejectionWatch& operator=(const RejectionWatch&) = delete;
  ~RejectionWatch();

  /// The commonest rejection, if the kernel has run and never succeeded.
  std::optional<std::string> only_complaint() const;

  /// `kernel`, made to tell the current watch of `op`, if there is one.
  static std::shared_ptr<Kernel> watched(std::shared_ptr<Kernel> kernel, const Operator& op);

 private:
  class WatchedKernel;

  std::string op_;
  bool has_succeeded_ = false;
  std::map<std::string, int> rejections_;
  RejectionWatch* outer_;
};

}  // namespace shardcheck
