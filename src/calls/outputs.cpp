#include "calls/outputs.h"

#include <algorithm>
#include <array>
#include <utility>

#include "search/probe.h"
#include "search/roles.h"

namespace shardcheck {
namespace {

constexpr size_t kCastPeriod = 6;
constexpr std::array kCasts = {DType::Int64, DType::Float64, DType::Bool, DType::Float32,
                               DType::UInt8};

bool is_output(const Parameter& parameter) { return parameter.role == Role::Output; }

/// Nothing if some result is absent, since its `out=` tensor cannot be.
std::optional<Call> attach(const Schema& schema, const Call& call, const Tensors& results) {
  Call given;
  Value::List left;
  for (const Tensor& result : results) left.emplace_back(tensor(result.shape(), result.dtype()));
  for (const Parameter& parameter : schema.parameters) {
    if (!is_output(parameter)) {
      given.args.push_back({parameter.name, *call.find(parameter.name)});
    } else if (left.empty()) {
      return std::nullopt;
    } else if (parameter.type.list) {
      given.args.push_back({parameter.name, std::exchange(left, {})});
    } else {
      given.args.push_back({parameter.name, left.front()});
      left.erase(left.begin());
    }
  }
  return given;
}

}  // namespace

bool is_out_variant(const Schema& op, const Schema& functional) {
  if (std::ranges::none_of(op.parameters, is_output)) return false;
  const bool same_inputs = std::ranges::all_of(op.parameters, [&](const Parameter& parameter) {
    const Parameter* same = functional.find(parameter.name);
    if (is_output(parameter)) return same == nullptr;
    return same != nullptr && same->type.base == parameter.type.base &&
           same->type.list == parameter.type.list && same->type.optional == parameter.type.optional;
  });
  // A factory's `out=` tensor stands in for its dtype, layout and device.
  return same_inputs && std::ranges::all_of(functional.parameters, [&](const Parameter& parameter) {
           return op.find(parameter.name) != nullptr ||
                  (parameter.keyword_only && parameter.type.optional && !is_output(parameter));
         });
}

std::vector<Call> with_outputs(const Operator& op, const Operator& functional,
                               const std::vector<Call>& calls) {
  std::vector<Call> accepted;
  for (const Call& call : calls) {
    const Expected<Tensors> results = probe(functional, call);
    std::optional<Call> plain = results ? attach(op.schema(), call, *results) : std::nullopt;
    if (!plain || std::ranges::count(accepted, *plain) > 0 || !probe(op, *plain)) continue;
    accepted.push_back(*plain);
    if (accepted.size() % kCastPeriod != 0) continue;
    plain->tensors().back()->dtype = kCasts[accepted.size() / kCastPeriod % kCasts.size()];
    if (probe(op, *plain)) accepted.back() = std::move(*plain);
  }
  return accepted;
}

}  // namespace shardcheck
