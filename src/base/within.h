#pragma once

#include <string>
#include <string_view>

#include "base/error.h"

namespace shardcheck {

/// Calls `body`, and puts `where` before the message of an InputError that it throws.
template <class Body>
decltype(auto) within(std::string_view where, Body&& body) {
  try {
    return body();
  } catch (const InputError& error) {
    if (where.empty()) throw;
    throw InputError(std::string(where) + ": " + error.what());
  }
}

}  // namespace shardcheck
