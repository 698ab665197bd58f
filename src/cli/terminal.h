#pragma once

#include <chrono>
#include <cstddef>
#include <string_view>

namespace shardcheck {

/// One line on stderr.
void log_error(std::string_view message);
void log_warning(std::string_view message);
void log_info(std::string_view message);

/// Whether stdout is a terminal whose user has not asked for plain text.
bool stdout_takes_color();

/// A line on stderr that counts finished jobs, if that is a terminal and the run is not instant.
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
