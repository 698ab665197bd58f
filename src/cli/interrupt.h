#pragma once

#include <csignal>

namespace shardcheck {

/// While it lives, a first SIGINT or SIGTERM is only noted, so that finished results can be saved.
/// A second one ends the process.
class InterruptWatch {
 public:
  InterruptWatch();
  InterruptWatch(const InterruptWatch&) = delete;
  InterruptWatch& operator=(const InterruptWatch&) = delete;
  ~InterruptWatch();

  /// The signal that came, or 0.
  static int signal();

 private:
  struct sigaction old_interrupt_{};
  struct sigaction old_terminate_{};
};

}  // namespace shardcheck
