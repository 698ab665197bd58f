#pragma once

#include <chrono>
#include <cstddef>
#include <string_view>

namespace shardcheck {

/// One line on stderr. `log_debug` is in base/log.h.
void log_error(std::string_view message);
void log_warning(std::string_view message);
void log_info(std::string_view message);

inline constexpr const char* kDefaultLogLevel = "info";
/// For the whole process. Throws an InputError unless `name` is error, warning, info or debug.
void set_log_level(std::string_view name);
std::string_view log_level();
/// The log goes on to what stderr is now, even if that is then redirected to silence a kernel.
void detach_log_from_stderr();

/// Whether stdout is a terminal whose user has not asked for plain text.
bool stdout_takes_color();

/// A line on stderr that counts finished jobs, if that is a terminal and the run is not instant.
/// It shows at the log level `info` alone.
class ProgressLine {
 public:
  explicit ProgressLine(size_t jobs);
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { erase(); }

  void show(size_t finished, size_t findings);
  void erase();

 private:
  using Clock = std::chrono::steady_clock;

  size_t jobs_;
  bool enabled_;
  bool shown_ = false;
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_ = start_;
};

}  // namespace shardcheck
