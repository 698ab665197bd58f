#include "cli/terminal.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <pthread.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/ansicolor_sink.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <utility>

#include "base/error.h"
#include "base/log.h"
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

std::string_view name_of(spdlog::level::level_enum level) {
  return spdlog::level::to_string_view(level).data();
}

/// Guards the logger's sink. A fork waits for it, so that no worker inherits it locked.
std::mutex log_mutex;

const char* log_pattern() { return logs_debug() ? "%n: %^%l%$: %T.%e %v" : "%n: %^%l%$: %v"; }

spdlog::sink_ptr sink_for(FILE* stream) {
  using Sink = spdlog::sinks::ansicolor_sink<spdlog::details::console_nullmutex>;
  auto sink = std::make_shared<Sink>(
      stream, takes_color(fileno(stream)) ? spdlog::color_mode::always : spdlog::color_mode::never);
  sink->set_pattern(log_pattern());
  return sink;
}

spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    const auto unlock = [] { log_mutex.unlock(); };
    pthread_atfork([] { log_mutex.lock(); }, unlock, unlock);
    return spdlog::logger("shardcheck", sink_for(stderr));
  }();
  return instance;
}

void log(spdlog::level::level_enum level, std::string_view message) {
  spdlog::logger& target = logger();
  const std::scoped_lock lock(log_mutex);
  // A message of several lines, such as a traceback, keeps them.
  target.log(level, join(split(message, '\n'), "\n", escape_terminal));
}

/// Threads have numbers of our own, as spdlog's would be the parent's in a forked worker.
void log_with_origin(std::string_view message) {
  static std::atomic<int> threads = 0;
  thread_local const int thread = threads++;
  log(spdlog::level::debug,
      fmt::format("[process {}, thread {}] {}", getpid(), thread, escape_terminal(message)));
}

}  // namespace

void log_error(std::string_view message) { log(spdlog::level::err, message); }
void log_warning(std::string_view message) { log(spdlog::level::warn, message); }
void log_info(std::string_view message) { log(spdlog::level::info, message); }

void set_log_level(std::string_view name) {
  const std::string wanted = lowercase(trim(name));
  const auto level = spdlog::level::from_str(wanted);
  if (level < spdlog::level::debug || level > spdlog::level::err || name_of(level) != wanted) {
    throw InputError(fmt::format("expected error, warning, info or debug, not '{}'", name));
  }
  spdlog::logger& target = logger();
  const std::scoped_lock lock(log_mutex);
  debug_sink = level == spdlog::level::debug ? log_with_origin : nullptr;
  target.set_level(level);
  target.set_pattern(log_pattern());
}

std::string_view log_level() { return name_of(logger().level()); }

void detach_log_from_stderr() {
  FILE* copy = fdopen(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "w");
  if (copy == nullptr) return;
  spdlog::logger& target = logger();
  const std::scoped_lock lock(log_mutex);
  target.sinks() = {sink_for(copy)};
}

bool stdout_takes_color() { return takes_color(STDOUT_FILENO); }

ProgressLine::ProgressLine(size_t jobs)
    : jobs_(jobs),
      enabled_(is_terminal(STDERR_FILENO) && logger().level() == spdlog::level::info) {}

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
