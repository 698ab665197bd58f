#pragma once

#include <array>
#include <csignal>

namespace shardcheck {

/// While it lives, SIGINT, SIGTERM and SIGHUP are only noted, so that finished results can be
/// saved. A further SIGINT or SIGTERM ends the process, unless it comes on the heels of the first.
class InterruptWatch {
 public:
  InterruptWatch();
  InterruptWatch(const InterruptWatch&) = delete;
  InterruptWatch& operator=(const InterruptWatch&) = delete;
  ~InterruptWatch();

  /// The first signal that came, or 0.
  static int signal();

 private:
  static constexpr std::array kSignals = {SIGINT, SIGTERM, SIGHUP};

  std::array<struct sigaction, kSignals.size()> old_actions_{};
};

}  // namespace shardcheck
