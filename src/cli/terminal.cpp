#include "cli/terminal.h"

#include <fmt/format.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <utility>

#include "base/split.h"
#include "base/text.h"
#include "report/escape.h"

namespace shardcheck {
namespace {

constexpr const char* kEraseLine = "\r\x1b[K";

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets any.
  return value != nullptr ? value : "";
}

bool is_terminal(int descriptor) { return isatty(descriptor) != 0 && variable("TERM") != "dumb"; }

bool takes_color(int descriptor) { return is_terminal(descriptor) && variable("NO_COLOR").empty(); }

void log(spdlog::level::level_enum level, std::string_view message) {
  const auto color = takes_color(STDERR_FILENO) ? spdlog::color_mode::always  //
                                                : spdlog::color_mode::never;
  spdlog::logger logger("shardcheck", std::make_shared<spdlog::sinks::stderr_color_sink_mt>(color));
  logger.set_pattern("%n: %^%l%$: %v");
  // A message of several lines, such as a traceback, keeps them.
  logger.log(level, join(split(message, '\n'), "\n", escape_terminal));
}

}  // namespace

void log_error(std::string_view message) { log(spdlog::level::err, message); }
void log_warning(std::string_view message) { log(spdlog::level::warn, message); }
void log_info(std::string_view message) { log(spdlog::level::info, message); }

bool stdout_takes_color() { return takes_color(STDOUT_FILENO); }

ProgressLine::ProgressLine(size_t jobs) : jobs_(jobs), enabled_(is_terminal(STDERR_FILENO)) {}

void ProgressLine::show(size_t finished, size_t findings) {
  constexpr std::chrono::milliseconds kInterval(200);
  if (!enabled_ || Clock::now() - last_ < kInterval) return;
  last_ = Clock::now();
  shown_ = true;
  const auto elapsed = std::chrono::duration_cast<std::chrono::seconds>(last_ - start_);
  const std::string line =
      fmt::format("{}{} of {} done, {}, {} s", kEraseLine, finished, count_of(jobs_, "job"),
                  count_of(findings, "finding"), elapsed.count());
  std::fputs(line.c_str(), stderr);
}

void ProgressLine::erase() {
  if (std::exchange(shown_, false)) std::fputs(kEraseLine, stderr);
}

}  // namespace shardcheck
