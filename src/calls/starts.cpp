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

class Starts {
 public:
  Starts(const Operator& op, std::span<const DType> dtypes, bool unchecked, Draw& draw)
      : op_(op), dtypes_(dtypes), unchecked_(unchecked), draw_(draw) {}

  /// Whether the kernel accepts some adaptation of `donor`.
  bool offer(const Call& donor, int adaptations) {
    std::optional<Call> previous;
    for (int i = 0; i < adaptations; ++i) {
      std::optional<Call> call = adapt(op_.schema(), donor, draw_);
      if (!call || call == std::exchange(previous, call)) continue;
      if (!dtypes_.empty() && !give_dtype(*call, draw_.pick(dtypes_))) continue;
      if (std::ranges::count(offered_, *call) > 0) return true;
      if (std::optional<Accepted> accepted = try_call(*call)) {
        offered_.push_back(std::move(*call));
        found_.push_back(unchecked_ ? *accepted : made_small(*accepted));
        return true;
      }
    }
    return false;
  }

  const std::vector<Accepted>& found() const { return found_; }

 private:
  /// Backward kernels never meet integers, and some would divide by zero.
  bool give_dtype(Call& call, DType dtype) const {
    if (!unchecked_ || is_float(dtype)) retype(op_.schema(), call, dtype);
    const TensorSpec* lead = lead_tensor(op_.schema(), call);
    return lead != nullptr && lead->dtype == dtype;
  }

  std::optional<Accepted> try_call(Call call) const {
    if (call.tensors().empty()) return std::nullopt;
    Expected<Call> settled = settle(op_, call, kMaxElements);
    if (!settled) return std::nullopt;
    return Accepted{std::move(call), std::move(*settled)};
  }

  Accepted made_small(Accepted start) const {
    const auto sizes = dimensions_by_size(start.open);
    const bool is_small = largest_numel(start.open) <= kLargestNumel &&
                          (sizes.empty() || sizes.back().size_in(start.open) <= kLargestSize);
    if (is_small) return start;
    // For three ranks, no size becomes less than 3.
    scale_down(op_.schema(), {start.open, Mesh{3}}, kMapsOfAnExample,
               [&](Case small, const SizeMap&) {
                 auto accepted = try_call(std::move(small.call));
                 if (accepted) start = std::move(*accepted);
                 return accepted.has_value();
               });
    return start;
  }

  const Operator& op_;
  std::span<const DType> dtypes_;
  bool unchecked_;
  Draw& draw_;
  std::vector<Call> offered_;
  std::vector<Accepted> found_;
};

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
  Starts starts(op, dtypes, examples.unchecked, draw);
  for (const Call& call : examples.declared) starts.offer(call, kAdaptations);
  for (const Call& call : examples.observed) {
    // Some values matter, such as those of a positive definite matrix.
    if (!starts.offer(without_data(call, !examples.unchecked), kAdaptations)) starts.offer(call, 1);
  }
  const std::vector<Accepted>& found = starts.found();
  if (found.empty() && !examples.unchecked && examples.declared.empty()) {
    for (int i = 0; i < kGuesses && found.size() < kEnoughGuessed; ++i) starts.offer({}, 1);
  }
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
