#include "calls/starts.h"

#include <algorithm>
#include <cctype>
#include <iterator>
#include <utility>

#include "base/unique.h"
#include "calls/adapt.h"
#include "search/edits.h"
#include "search/probe.h"
#include "search/roles.h"
#include "search/scale.h"

namespace shardcheck {
namespace {

constexpr int64_t kLargestSize = 8;
constexpr int64_t kLargestNumel = 256;
constexpr int kMapsOfAnExample = 40;
constexpr int kAdaptations = 3;
constexpr int kGuesses = 600;
constexpr size_t kEnoughGuessed = 12;
constexpr size_t kMostWords = 60;

/// Backward kernels never meet integers, and some would divide by zero.
bool give_dtype(const Schema& schema, Call& call, DType dtype, bool unchecked) {
  if (!unchecked || is_float(dtype)) retype(schema, call, dtype);
  const TensorSpec* lead = lead_tensor(schema, call);
  return lead != nullptr && lead->dtype == dtype;
}

Accepted made_small(const Operator& op, Accepted start) {
  const auto sizes = dimensions_by_size(start.open);
  const bool is_small = largest_numel(start.open) <= kLargestNumel &&
                        (sizes.empty() || sizes.back().size_in(start.open) <= kLargestSize);
  if (is_small) return start;
  // For three ranks, no size becomes less than 3.
  scale_down(op.schema(), {start.open, Mesh{3}}, kMapsOfAnExample, [&](Case small, const SizeMap&) {
    Expected<Call> settled = settle(op, small.call, kMaxElements);
    if (settled) start = {std::move(small.call), std::move(*settled)};
    return settled.has_value();
  });
  return start;
}

std::vector<std::string> words_of(std::string_view text) {
  std::vector<std::string> words(1);
  for (const char letter : text) {
    if (std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_') {
      words.back() += letter;
    } else if (!words.back().empty()) {
      if (words.size() == kMostWords) break;
      words.emplace_back();
    }
  }
  return words;
}

void learn_words(const Operator& op, Call call, size_t position, Value::List& known) {
  Value& text = call.args[position].value;
  text = "?";
  const Expected<Tensors> complaint = probe(op, call);
  if (complaint) return;
  for (const std::string& word : words_of(complaint.error())) {
    text = word;
    if (probe(op, call)) add_new(known, text);
  }
}

}  // namespace

std::vector<Accepted> find_starts(const Operator& op, const Examples& examples,
                                  std::span<const DType> dtypes, Draw& draw) {
  std::vector<Call> offered;
  std::vector<Accepted> found;
  const auto retype = [&](Call& call) {
    return dtypes.empty() || give_dtype(op.schema(), call, draw.pick(dtypes), examples.unchecked);
  };
  // Whether the kernel accepts some adaptation of `donor`.
  const auto offer = [&](const Call& donor, int adaptations) {
    std::optional<Call> previous;
    for (int i = 0; i < adaptations; ++i) {
      std::optional<Call> call = adapt(op.schema(), donor, draw);
      if (!call || call == std::exchange(previous, call) || !retype(*call)) continue;
      if (std::ranges::count(offered, *call) > 0) return true;
      if (call->tensors().empty()) continue;
      if (const Expected<Call> settled = settle(op, *call, kMaxElements)) {
        const Accepted start{offered.emplace_back(*call), *settled};
        found.push_back(examples.unchecked ? start : made_small(op, start));
        return true;
      }
    }
    return false;
  };
  for (const Call& call : examples.declared) offer(call, kAdaptations);
  for (const Call& call : examples.observed) {
    // Some values matter, such as those of a positive definite matrix.
    if (!offer(without_data(call, !examples.unchecked), kAdaptations)) offer(call, 1);
  }
  const bool guesses = found.empty() && !examples.unchecked && examples.declared.empty();
  for (int i = 0; guesses && i < kGuesses && found.size() < kEnoughGuessed; ++i) offer({}, 1);
  const auto is_large = [&](const Accepted& start) {
    return largest_numel(start.open) > kLargestResult || !settle(op, start.open, kLargestResult);
  };
  std::vector<Accepted> small;
  std::ranges::remove_copy_if(found, std::back_inserter(small), is_large);
  return small.empty() ? found : small;
}

KnownValues known_values(const Operator& op, const std::vector<Accepted>& starts) {
  KnownValues known;
  for (const Accepted& start : starts) learn_values(op.schema(), start.open, known);
  for (size_t i = 0; i < known.size(); ++i) {
    const Parameter& parameter = op.schema().parameters[i];
    if (parameter.role == Role::Text && !parameter.type.list)
      learn_words(op, starts.front().settled, i, known[i]);
  }
  return known;
}

}  // namespace shardcheck
