#include "cli/interrupt.h"

#include <atomic>

namespace shardcheck {
namespace {

std::atomic<int> received = 0;

}  // namespace

InterruptWatch::InterruptWatch() {
  received = 0;
  struct sigaction note{};
  note.sa_handler = [](int signal) { received = signal; };
  note.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  sigaction(SIGINT, &note, &old_interrupt_);
  sigaction(SIGTERM, &note, &old_terminate_);
}

InterruptWatch::~InterruptWatch() {
  sigaction(SIGINT, &old_interrupt_, nullptr);
  sigaction(SIGTERM, &old_terminate_, nullptr);
}

int InterruptWatch::signal() { return received; }

}  // namespace shardcheck
