#include "audit/causes.h"

#include <algorithm>
#include <iterator>
#include <tuple>

#include "audit/findings.h"
#include "audit/simplify.h"
#include "base/log.h"

namespace shardcheck::audit {
namespace {

/// A wrong rule often survives its few trials, so a gain of less than 3 nats is likely chance.
constexpr TraitTable::Detail kInferredCondition = {.most_traits = 2, .least_gain = 3};
constexpr int kTurnsOfAForm = 12;
constexpr int kTurnsOfARaisingForm = 4;
/// A fault in the dispatcher shows under many placements, and each is slow to look into.
constexpr int kLeastDispatchTurns = 6;
constexpr int kLeastProgramTurns = 2;
constexpr int kCallsForADispatchTurn = 30;

bool raises(const Attempt& attempt) { return attempt.failure->raises(); }

/// Grave and plain failures come first, so that no other kind accounts for them.
auto precedence(const Attempt& attempt) {
  const Counterexample& example = attempt.failure->counterexample;
  int64_t elements = 0;
  for (const TensorSpec* tensor : example.call.tensors()) elements += 1 + numel(tensor->shape);
  const size_t steps = attempt.failure->context.program.shows.empty() ? 0 : attempt.forms.size();
  return std::tuple(steps, class_of(example), has_empty_shard(case_of(example)),
                    example.mesh.axes(), attempt.failure->under, attempt.oddities, elements);
}

}  // namespace

Unexplained::Unexplained(const Vocabulary& vocabulary, std::vector<Attempt> attempts)
    : vocabulary_(vocabulary), attempts_(std::move(attempts)), table_(vocabulary) {
  const auto passes = std::ranges::stable_partition(
      attempts_, [](const Attempt& one) { return one.failure.has_value(); });
  std::ranges::stable_sort(attempts_.begin(), passes.begin(), {}, precedence);
  for (const Attempt& attempt : attempts_) {
    table_.add_row(attempt.traits);
    if (attempt.failure) open_.push_back(open_.size());
  }
}

const Attempt* Unexplained::next(SetAsideCounts& set_aside) {
  while (!open_.empty()) {
    const Attempt& failed = attempts_[open_.front()];
    open_.erase(open_.begin());
    const int most_turns = raises(failed) ? kTurnsOfARaisingForm : kTurnsOfAForm;
    if (++turns_[{failed.forms, raises(failed)}] <= most_turns) return &failed;
    ++set_aside[SetAside::NotExamined];
  }
  return nullptr;
}

Traits Unexplained::condition_of(const Attempt& failed, const Traits& given,
                                 const Traits& candidates) const {
  Bits failures;
  Bits passes;
  for (size_t row = 0; row < attempts_.size(); ++row) {
    const Attempt& other = attempts_[row];
    const bool is_alike = other.forms == failed.forms && other.traits.includes(given);
    const bool is_open = std::ranges::binary_search(open_, row);
    failures.push_back(&other == &failed ||
                       (is_alike && is_open && raises(other) == raises(failed)));
    passes.push_back(is_alike && !other.failure);
  }
  return given |
         as_traits(table_.explain(failures, passes, candidates, kInferredCondition), vocabulary_);
}

std::vector<Suspect> Unexplained::account_for(const Attempt& failed, const Traits& condition) {
  // A program's further steps place tensors in ways that its inputs do not show.
  const Counterexample& example = failed.failure->counterexample;
  const bool is_program = !failed.failure->context.program.shows.empty();
  const Traits of_call =
      is_program ? condition & vocabulary_.of_call(origin_of(example).call, example.mesh)
                 : condition;
  std::vector<Suspect> failures;
  std::erase_if(open_, [&](size_t row) {
    const Attempt& other = attempts_[row];
    const Traits& needed = other.forms == failed.forms ? condition : of_call;
    const bool is_accounted = raises(other) == raises(failed) && other.traits.includes(needed) &&
                              std::ranges::includes(other.forms, failed.forms);
    if (is_accounted) failures.push_back(*other.failure);
    return is_accounted;
  });
  return failures;
}

std::vector<Cause> find_causes(const Auditor& auditor, const Vocabulary& vocabulary,
                               std::vector<Attempt> attempts, SetAsideCounts& set_aside) {
  std::vector<Cause> causes;
  // Their positions by forms, whether they raise, and what they need or their whole condition.
  std::map<std::tuple<Forms, bool, Traits>, size_t> known;
  std::map<std::string, size_t> examples;
  int dispatch_turns = kLeastDispatchTurns + (auditor.settings.calls / kCallsForADispatchTurn);
  int program_turns = kLeastProgramTurns + (auditor.settings.calls / kCallsForADispatchTurn);
  Unexplained unexplained(vocabulary, std::move(attempts));
  while (const Attempt* failed = unexplained.next(set_aside)) {
    const Suspect& suspect = *failed->failure;
    const bool is_alone = suspect.context.program.empty();
    int& turns = is_alone ? dispatch_turns : program_turns;
    if (suspect.under == Suspect::Under::Dispatch && !suspect.context.program.earlier &&
        turns-- <= 0) {
      ++set_aside[SetAside::NotExamined];
      continue;
    }
    const auto plain = simplify(auditor, vocabulary, suspect);
    if (logs_debug()) {
      log_debug("{}: {} failed on {}; {}", auditor.op.name(),
                to_string(suspect.counterexample.rule), to_string(suspect.counterexample.call),
                plain ? "simplified to " + to_string(plain->suspect.counterexample.call)
                      : "the system does not claim it");
    }
    if (!plain) {
      ++set_aside[SetAside::NotReproduced];
      continue;
    }
    const Counterexample& example = plain->suspect.counterexample;
    const Traits condition =
        unexplained.condition_of(*failed, plain->needs, failed->traits & plain->untested);
    const Program& program = plain->suspect.context.program;
    Forms forms = suspect.context.program.earlier
                      ? failed->forms
                      : forms_of(example.call, example.rule, auditor.dims());
    if (!program.shows.empty()) forms = forms_of(program);
    const std::tuple key(forms, raises(*failed), condition);
    if (!known.contains(key)) {
      auto finding = establish(
          auditor, plain->suspect, vocabulary.texts(condition),
          [&](const Case& smaller) { return vocabulary.traits_of(smaller).includes(condition); });
      if (!finding) {
        ++set_aside[SetAside::NotReproduced];
        continue;
      }
      const auto [shown, is_new] = examples.try_emplace(
          finding->kind + to_string(finding->judgement.counterexample->call), causes.size());
      if (is_new) causes.push_back({std::move(*finding)});
      known.insert({{key, shown->second}, {{forms, raises(*failed), plain->needs}, shown->second}});
    }
    std::vector<Suspect>& failures = causes[known.at(key)].failures;
    failures.push_back(suspect);
    std::ranges::move(unexplained.account_for(*failed, condition), std::back_inserter(failures));
  }
  return causes;
}

}  // namespace shardcheck::audit
