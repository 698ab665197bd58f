#include "calls/starts.h"

#include <algorithm>
#include <cctype>
#include <iterator>
#include <set>
#include <utility>

#include "calls/adapt.h"
#include "calls/mutation.h"
#include "calls/probe.h"
#include "calls/roles.h"
#include "calls/safety.h"

namespace shardcheck {
namespace {

constexpr int64_t kLargestSize = 8;
constexpr int64_t kLargestNumel = 256;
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
    const TensorSpec* lead = lead_tensor(call);
    return lead != nullptr && lead->dtype == dtype;
  }

  std::optional<Accepted> try_call(Call call) const {
    if (!refit_values(call) || call.tensors().empty()) return std::nullopt;
    Expected<Call> settled = settle(op_, call, kMaxElements);
    if (!settled) return std::nullopt;
    return Accepted{std::move(call), std::move(*settled)};
  }

  std::optional<Accepted> with_smaller(const Call& call, int64_t size) {
    // A size that the call has already would make unrelated dimensions look linked.
    const std::set<int64_t> taken = sizes_of(call);
    for (const int64_t smaller : {int64_t{4}, int64_t{6}, int64_t{3}, int64_t{5}, size / 2}) {
      if (smaller >= size || smaller < 2 || (taken.contains(smaller) && smaller != size / 2)) {
        continue;
      }
      for (const bool arguments : {true, false}) {
        Call candidate = call;
        replace_size(op_.schema(), candidate, size, smaller, arguments);
        if (!is_safe_change(call, candidate)) continue;
        if (auto accepted = try_call(std::move(candidate))) return accepted;
      }
    }
    return std::nullopt;
  }

  static std::set<int64_t> sizes_of(const Call& call) {
    std::set<int64_t> sizes;
    for (const TensorSpec* tensor : call.tensors()) {
      sizes.insert(tensor->shape.begin(), tensor->shape.end());
    }
    return sizes;
  }

  Accepted made_small(Accepted start) {
    // Each round takes the largest size that has not been tried.
    for (int64_t tried = kMaxElements + 1;;) {
      const std::set<int64_t> sizes = sizes_of(start.open);
      const auto above = sizes.lower_bound(tried);
      if (above == sizes.begin()) return start;
      tried = *std::prev(above);
      if (tried <= kLargestSize && largest_numel(start.open) <= kLargestNumel) return start;
      if (auto smaller = with_smaller(start.open, tried)) start = std::move(*smaller);
    }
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

void learn(Value::List& known, const Value& value) {
  if (!value.is<None>() && std::ranges::count(known, value) == 0) known.push_back(value);
}

void learn_words(const Operator& op, Call call, size_t position, Value::List& known) {
  Value& text = call.args[position].value;
  text = "?";
  const Expected<Tensors> complaint = probe(op, call);
  if (complaint) return;
  for (const std::string& word : words_of(complaint.rejection().message)) {
    text = word;
    if (probe(op, call)) learn(known, text);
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

std::vector<Value::List> known_values(const Operator& op, const std::vector<Accepted>& starts) {
  const std::vector<Parameter>& parameters = op.schema().parameters;
  std::vector<Value::List> known(parameters.size());
  for (size_t i = 0; i < parameters.size(); ++i) {
    const Role role = role_of(parameters[i]);
    if (role == Role::Operand || role == Role::Output) continue;
    for (const Accepted& start : starts) learn(known[i], start.open.args[i].value);
    if (role == Role::Text && !parameters[i].type.list && !starts.empty()) {
      learn_words(op, starts.front().settled, i, known[i]);
    }
  }
  return known;
}

}  // namespace shardcheck
