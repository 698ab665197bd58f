#include "cli/interrupt.h"

#include <atomic>
#include <chrono>

namespace shardcheck {
namespace {

using Clock = std::chrono::steady_clock;

/// `timeout` signals a command and then its process group, and wrappers pass on a Ctrl-C that the
/// terminal has already delivered. Signals this close together are one request.
constexpr std::chrono::milliseconds kEcho(500);

std::atomic<int> received = 0;
std::atomic<Clock::rep> received_at = 0;

void note(int signal) {
  const Clock::rep now = Clock::now().time_since_epoch().count();
  Clock::rep first = 0;
  if (received_at.compare_exchange_strong(first, now)) {
    received = signal;
  } else if (signal != SIGHUP && Clock::duration(now - first) > kEcho) {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  }
}

}  // namespace

InterruptWatch::InterruptWatch() {
  received = 0;
  received_at = 0;
  struct sigaction action{};
  action.sa_handler = note;
  action.sa_flags = SA_RESTART;
  for (size_t i = 0; i < kSignals.size(); ++i) {
    sigaction(kSignals[i], nullptr, &old_actions_[i]);
    const bool under_nohup = kSignals[i] == SIGHUP && old_actions_[i].sa_handler == SIG_IGN;
    if (!under_nohup) sigaction(kSignals[i], &action, nullptr);
  }
}

InterruptWatch::~InterruptWatch() {
  for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &old_actions_[i], nullptr);
}

int InterruptWatch::signal() { return received; }

}  // namespace shardcheck
