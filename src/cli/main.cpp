#include <csignal>

#include "cli/host.h"

int main(int argc, char** argv) {
  // A closed pipe or a full quota is then an error of one write, and the other reports survive it.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  shardcheck::Host native;
  return shardcheck::run_cli({argv + 1, argv + argc}, native);
}
