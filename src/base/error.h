#pragma once

#include <stdexcept>

namespace shardcheck {

/// The user's input is at fault. The message names the cause, and the CLI exits with status 2.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace shardcheck
