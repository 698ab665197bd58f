#pragma once

#include <fmt/core.h>

#include <atomic>
#include <string_view>
#include <utility>

namespace shardcheck {

/// Takes the debug messages. It is null unless the CLI was given `--log-level debug`.
inline std::atomic<void (*)(std::string_view)> debug_sink = nullptr;

inline bool logs_debug() { return debug_sink.load(std::memory_order_relaxed) != nullptr; }

/// One line on stderr, from any thread, with users' text escaped. When it is off nothing is
/// formatted, but the arguments are still evaluated: put costly ones under `if (logs_debug())`.
template <class... Args>
void log_debug(fmt::format_string<Args...> format, Args&&... args) {
  if (const auto sink = debug_sink.load(std::memory_order_relaxed)) [[unlikely]] {
    sink(fmt::format(format, std::forward<Args>(args)...));
  }
}

}  // namespace shardcheck
