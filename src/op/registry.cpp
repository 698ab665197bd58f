#include "op/registry.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"
#include "op/binding.h"

namespace shardcheck {
namespace {

std::string normalized(std::string_view pattern) {
  constexpr std::string_view kPrefix = "torch.ops.";
  std::string name(trim(pattern));
  if (lowercase(name).starts_with(kPrefix)) name.erase(0, kPrefix.size());
  if (const size_t colons = name.find("::"); colons != std::string::npos) {
    name.replace(colons, 2, ".");
  }
  return name;
}

/// "aten.sum.default", "aten.sum", "sum.default" and "sum".
std::array<std::string, 4> spellings(const std::string& name) {
  const size_t first = name.find('.') + 1;
  const size_t last = name.rfind('.');
  return {name, name.substr(0, last), name.substr(first), name.substr(first, last - first)};
}

std::vector<std::string> matching(const std::vector<std::string>& names, const std::string& pattern,
                                  bool with_namespace) {
  const auto matches = [&](const std::string& spelling) {
    return fnmatch(pattern.c_str(), spelling.c_str(), FNM_CASEFOLD) == 0;
  };
  std::vector<std::string> found;
  for (const std::string& name : names) {
    const auto [full, packet, bare, bare_packet] = spellings(name);
    if (with_namespace ? matches(full) || matches(packet) : matches(bare) || matches(bare_packet)) {
      found.push_back(name);
    }
  }
  return found;
}

bool is_glob(std::string_view pattern) {
  return pattern.find_first_of("*?[") != std::string_view::npos;
}

/// Suggests the shortest name that has `wanted` among its words, as `native_layer_norm` has the
/// last of `F.layer_norm`, or else one that is spelt like it.
std::string nearest(const std::vector<std::string>& names, const std::string& wanted) {
  std::string function = lowercase(wanted);
  if (function.ends_with(".default")) function.resize(function.rfind('.'));
  const std::string words = "_" + function.substr(function.rfind('.') + 1) + "_";
  std::vector<std::string> known;
  std::string longer;
  for (const std::string& name : names) {
    const auto all = spellings(name);
    known.insert(known.end(), all.begin(), all.end());
    const std::string& bare = all.back();
    const bool has_words = ("_" + bare + "_").find(words) != std::string::npos;
    if (has_words && (longer.empty() || bare.size() < longer.size())) longer = bare;
  }
  const auto is_slip = [&](const std::string& name) { return edit_distance(wanted, name) <= 1; };
  if (longer.empty() || std::ranges::any_of(known, is_slip)) return suggestion(wanted, known);
  return fmt::format("; did you mean '{}'?", longer);
}

/// Whether a number stands where the schema has a tensor, which a Scalar overload suits better.
bool wraps_number(const Schema& schema, const Call& call) {
  return std::ranges::any_of(call.args, [&](const Argument& arg) {
    return arg.value.is_number() && schema.find(arg.name)->type.base == Type::Base::Tensor;
  });
}

}  // namespace

std::vector<std::string> Registry::match(std::string_view pattern) const {
  const std::string wanted = normalized(pattern);
  if (std::ranges::binary_search(names(), wanted)) return {wanted};

  // The namespace counts only if it must, or `a*` would match all of "aten".
  std::vector<std::string> found = matching(names(), wanted, /*with_namespace=*/false);
  if (found.empty()) found = matching(names(), wanted, /*with_namespace=*/true);
  // Other namespaces reuse ATen's names, and a bare `sum` means ATen's.
  const auto is_foreign = [](const std::string& name) { return !name.starts_with("aten."); };
  if (!is_glob(wanted) && !std::ranges::all_of(found, is_foreign)) std::erase_if(found, is_foreign);
  if (found.empty()) found = aliased(wanted);
  if (!found.empty()) return found;

  if (is_glob(wanted)) throw InputError(fmt::format("no operator matches '{}'", wanted));
  const std::string hint = nearest(names(), wanted);
  const std::string more = advice();
  const std::string_view separator = hint.empty() ? ". " : " ";
  throw InputError(fmt::format("unknown operator '{}'{}{}{}", wanted, hint,
                               more.empty() ? "" : separator, more));
}

std::shared_ptr<const Operator> Registry::resolve(std::string_view pattern,
                                                  const Call& given) const {
  const std::vector<std::string> overloads = match(pattern);
  if (overloads.size() == 1) return get(overloads[0]);

  std::vector<std::shared_ptr<const Operator>> exact;
  std::vector<std::shared_ptr<const Operator>> loose;
  std::vector<std::string> problems;
  for (const std::string& name : overloads) {
    auto op = get(name);
    try {
      const Call call = bind_call(op->schema(), given);
      (wraps_number(op->schema(), call) ? loose : exact).push_back(std::move(op));
    } catch (const InputError& error) {
      problems.emplace_back(error.what());
    }
  }
  const auto& fitting = exact.empty() ? loose : exact;
  if (fitting.size() == 1) return fitting[0];
  if (fitting.empty()) {
    throw InputError(fmt::format("no overload of '{}' takes these arguments: {}", pattern,
                                 join(problems, "; ")));
  }
  for (const auto& op : fitting) {
    if (op->name().ends_with(".default") && !is_glob(pattern)) return op;
  }
  throw InputError(fmt::format("'{}' could be {}; name one", pattern,
                               join(fitting, " or ", [](const auto& op) { return op->name(); })));
}

}  // namespace shardcheck
