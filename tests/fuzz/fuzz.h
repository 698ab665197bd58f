#pragma once

#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string_view>

#include "base/error.h"

namespace shardcheck {

/// What one fuzzer does with an input. Any exception that escapes it is a fault.
void fuzz(std::string_view text);

/// What `parse` returns, or nothing if it refuses its input as a parser should.
template <class Parse>
auto unless_refused(Parse parse) -> std::optional<decltype(parse())> {
  try {
    return parse();
  } catch (const InputError&) {
    return std::nullopt;
  }
}

inline void require(bool law) {
  if (!law) std::abort();
}

}  // namespace shardcheck
