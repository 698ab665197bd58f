#include "cli/invocation.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "base/log.h"
#include "base/split.h"
#include "base/text.h"
#include "base/unique.h"
#include "base/within.h"
#include "kernels/builtin.h"
#include "report/job.h"

namespace shardcheck {
namespace {

Reduction parse_reduction(std::string_view name) {
  if (const auto reduction = find_reduction(name)) return *reduction;
  throw InputError(fmt::format("expected sum, avg, min, max or product, not '{}'", name));
}

double tolerance_in(const Invocation& invocation, const std::string& flag) {
  const std::string text = invocation.value(flag).value_or("0");
  const auto number = parse_number(text);
  if (number && is_tolerance(*number)) return *number;
  throw InputError(
      fmt::format("{}: expected a finite number that is not negative, not '{}'", flag, text));
}

/// Each item once, if the flag was given.
template <class T, class Parse>
void update(std::vector<T>& target, const Invocation& invocation, const std::string& flag,
            Parse parse) {
  if (!invocation.has(flag)) return;
  target.clear();
  for (const std::string& text : invocation.items(flag)) {
    add_new(target, within(flag, [&] { return parse(text); }));
  }
  if (target.empty()) throw InputError(flag + ": the list is empty");
}

}  // namespace

int64_t parse_integer(std::string_view text, int64_t low, int64_t high) {
  text = trim(text);
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || number < low || number > high) {
    throw InputError(fmt::format("expected an integer from {} to {}, not '{}'", low, high, text));
  }
  return number;
}

std::vector<std::string> Invocation::values(const std::string& flag) const {
  return has(flag) ? flags.at(flag) : std::vector<std::string>();
}

std::vector<std::string> Invocation::items(const std::string& flag) const {
  return comma_separated(join(values(flag), ","));
}

std::optional<std::string> Invocation::value(const std::string& flag) const {
  return has(flag) ? std::optional(flags.at(flag).back()) : std::nullopt;
}

std::optional<int64_t> Invocation::integer(const std::string& flag, int64_t low,
                                           int64_t high) const {
  if (!has(flag)) return std::nullopt;
  return within(flag, [&] { return parse_integer(flags.at(flag).back(), low, high); });
}

void Invocation::assume(const std::string& flag, const std::string& value) {
  flags.try_emplace(flag, std::vector{value});
}

Settings Invocation::settings() const {
  Settings settings;
  settings.seed = integer("--seed", 0, INT64_MAX).value_or(0);
  settings.trials = static_cast<int>(integer("--trials", 1, kMaxTrials).value_or(settings.trials));
  settings.calls = static_cast<int>(integer("--samples", 1, kMaxSamples).value_or(settings.calls));
  settings.budget = integer("--budget", 1, kMaxBudget).value_or(settings.budget);
  settings.tolerance = {tolerance_in(*this, "--rtol"), tolerance_in(*this, "--atol")};
  settings.bool_partials = has("--bool-partials");
  settings.rewrites = has("--rewrites");
  update(settings.meshes, *this, "--mesh", parse_mesh);
  update(settings.dtypes, *this, "--dtype", parse_dtype);
  update(settings.partials, *this, "--partials", parse_reduction);
  std::ranges::sort(settings.partials);
  return settings;
}

bool Invocation::uses_torch() const {
  const std::string kernels =
      lowercase(trim(value("--kernels").value_or(has("--import") ? "torch" : "builtin")));
  if (kernels != "builtin" && kernels != "torch") {
    throw InputError(fmt::format("--kernels: expected builtin or torch, not '{}'", kernels));
  }
  if (kernels == "builtin" && has("--import")) {
    throw InputError("--import adds to PyTorch's operators, so it needs --kernels torch");
  }
  return kernels == "torch";
}

const Registry& Invocation::registry() {
  if (loaded_registry == nullptr) {
    log_debug("using the {} kernels", uses_torch() ? "torch" : "builtin");
    for (const std::string& module : values("--import")) log_debug("importing {}", module);
    if (!uses_torch()) {
      loaded_registry = &kernels::builtin_registry();
    } else if (command == "audit" || has("--dtensor")) {
      loaded_registry = &host.audited_registry(values("--import"));
    } else {
      loaded_registry = &host.torch_registry(values("--import"));
    }
  }
  return *loaded_registry;
}

}  // namespace shardcheck
