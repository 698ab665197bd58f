#include "cli/files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <system_error>

#include "base/error.h"
#include "base/log.h"

namespace shardcheck {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(std::string_view action, const std::string& path, int code = errno) {
  throw InputError(
      fmt::format("cannot {} {}: {}", action, path, std::generic_category().message(code)));
}

/// Closes its descriptor, which is negative if opening failed.
struct OpenFile {
  explicit OpenFile(int opened) : descriptor(opened) {}
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile() {
    if (descriptor >= 0) close(descriptor);
  }

  int descriptor;
};

std::string read_bytes(const std::string& path) {
  const OpenFile file(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.descriptor < 0) fail("read", path);
  std::string bytes;
  std::array<char, 1 << 15> buffer;
  while (const ssize_t count = read(file.descriptor, buffer.data(), buffer.size())) {
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail("read", path);
    const std::string_view piece(buffer.data(), count);
    if (piece.find('\0') != std::string_view::npos) {
      throw InputError(path + ": it is UTF-16 or binary; save it as UTF-8");
    }
    if (bytes.size() + count > kMaxFileBytes) {
      throw InputError(
          fmt::format("{}: larger than the limit of {} MiB", path, kMaxFileBytes >> 20));
    }
    bytes += piece;
  }
  log_debug("read {} bytes from {}", bytes.size(), path == "-" ? "stdin" : path);
  return bytes;
}

bool write_all(int descriptor, std::string_view text) {
  while (!text.empty()) {
    const ssize_t count = write(descriptor, text.data(), text.size());
    if (count < 0 && errno != EINTR) return errno == EPIPE;
    if (count > 0) text.remove_prefix(count);
  }
  return true;
}

/// A device or a pipe, which renaming would destroy.
bool is_stream(const std::string& path) {
  std::error_code ignored;
  return fs::is_other(path, ignored);
}

/// A new file beside `path`, or beside the file that it links to. It is removed unless it is kept.
class Replacement {
 public:
  explicit Replacement(const std::string& path)
      : path_(path),
        target_(followed(path)),
        name_(target_.parent_path() / fmt::format(".shardcheck-{}-{}.tmp", getpid(), nonce())),
        file_(open(name_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) {
    if (file_.descriptor < 0) fail("write", path);
  }
  ~Replacement() { unlink(name_.c_str()); }

  void keep(std::string_view text) {
    if (struct stat old{}; stat(target_.c_str(), &old) == 0) fchmod(file_.descriptor, old.st_mode);
    if (!write_all(file_.descriptor, text) || fsync(file_.descriptor) != 0 ||
        rename(name_.c_str(), target_.c_str()) != 0) {
      fail("write", path_);
    }
  }

 private:
  static fs::path followed(const std::string& path) {
    std::error_code error;
    fs::path target = fs::weakly_canonical(path, error);
    if (error) fail("write", path, error.value());
    return target;
  }

  /// Containers that share a folder often share process ids too.
  static int64_t nonce() { return fs::file_time_type::clock::now().time_since_epoch().count(); }

  std::string path_;
  fs::path target_;
  fs::path name_;
  OpenFile file_;
};

}  // namespace

std::string read_text(const std::string& path) {
  constexpr std::string_view kByteOrderMark = "\ufeff";
  std::string text = read_bytes(path);
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  size_t length = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '\r') {
      text[length++] = text[i];
    } else if (text[i + 1] != '\n') {
      text[length++] = '\n';
    }
  }
  text.resize(length);
  return text;
}

bool is_stdout(const std::string& path) { return path == "-" || path == "/dev/stdout"; }

bool is_file(const std::string& path) {
  std::error_code ignored;
  return !is_stdout(path) && fs::is_regular_file(path, ignored);
}

bool same_file(const std::string& a, const std::string& b) {
  if (is_stdout(a) || is_stdout(b)) return is_stdout(a) && is_stdout(b);
  std::error_code error;
  const auto resolve = [&](const std::string& path) {
    return fs::weakly_canonical(fs::absolute(path, error), error);
  };
  return !is_stream(a) && resolve(a) == resolve(b) && !error;
}

std::string partial_path(const std::string& path) {
  fs::path marked(path);
  return marked.replace_extension("partial" + marked.extension().string());
}

std::string temporary_path(std::string_view name) {
  std::error_code ignored;
  return fs::temp_directory_path(ignored) / fmt::format("shardcheck-{}-{}", getpid(), name);
}

void require_writable(const std::string& path) {
  if (is_stdout(path)) return;
  std::error_code ignored;
  if (path.empty()) throw InputError("a report's path is empty");
  if (path.ends_with('/') || fs::is_directory(path, ignored)) fail("write", path, EISDIR);
  if (access(path.c_str(), W_OK) != 0 && errno != ENOENT) fail("write", path);
  if (!is_stream(path)) const Replacement probe(path);
}

void write_text(const std::string& path, std::string_view text) {
  if (is_stdout(path)) {
    if (!write_all(STDOUT_FILENO, text)) fail("write", "to stdout");
  } else if (is_stream(path)) {
    const OpenFile stream(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (stream.descriptor < 0 || !write_all(stream.descriptor, text)) fail("write", path);
  } else {
    Replacement(path).keep(text);
  }
  log_debug("wrote {} bytes to {}", text.size(), is_stdout(path) ? "stdout" : path);
}

}  // namespace shardcheck
