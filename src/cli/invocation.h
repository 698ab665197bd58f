#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/host.h"
#include "engine/settings.h"

namespace shardcheck {

/// Throws an InputError unless `text` is an integer from `low` to `high`.
int64_t parse_integer(std::string_view text, int64_t low, int64_t high);

/// One parsed command line. A method throws an InputError that names the flag at fault.
struct Invocation {
  using FlagValues = std::map<std::string, std::vector<std::string>>;

  std::string command;
  std::vector<std::string> operands;
  FlagValues flags;
  Host& host;
  const Registry* loaded_registry = nullptr;

  bool has(const std::string& flag) const { return flags.contains(flag); }
  std::vector<std::string> values(const std::string& flag) const;
  /// The same, also split at commas.
  std::vector<std::string> items(const std::string& flag) const;
  std::optional<std::string> value(const std::string& flag) const;
  std::optional<int64_t> integer(const std::string& flag, int64_t low, int64_t high) const;
  /// Acts as if `flag` had been given, unless it was: `assume("--kernels", "torch")`.
  void assume(const std::string& flag, const std::string& value);

  Settings settings() const;
  /// Whether the kernels are PyTorch's. `--import` implies it.
  bool uses_torch() const;
  /// Loaded on first use.
  const Registry& registry();
};

}  // namespace shardcheck
