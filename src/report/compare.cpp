#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "report/findings.h"

namespace shardcheck {
namespace {

/// A finding, or a rule that holds, with the `subject_key` of its result.
struct Entry : Finding {
  std::string subject;

  /// An audit's finding on an open operator. Its rule is only an example of what the cause reaches.
  /// A model's finding is known likewise, by the tensors that it makes wrong.
  bool is_cause() const {
    return rule != nullptr && !rule->kind.empty() && (result->open || !rule->fails.empty());
  }

  std::string key() const {
    if (rule == nullptr) return subject;
    return subject + '\n' + (is_cause() ? rule->kind : rule->text());
  }
  /// Of a cause: that it makes this rule go wrong, and in which way.
  std::string key(const std::string& wrong_rule) const {
    return subject + '\n' + rule->kind.substr(0, rule->kind.find(':')) + '\n' + wrong_rule;
  }
};

/// Tools such as `jq` rewrite 2.0 as 2. Those are other calls only if they promote an integer
/// input.
std::string subject_key(const Result& result) {
  Result same{.op = result.op, .call = result.call, .mesh = result.mesh, .open = result.open};
  if (!same.call) return subject_of(same);
  const auto tensors = same.call->tensors();
  if (!tensors.empty() && !is_inexact(tensors[0]->dtype)) return subject_of(same);
  for (Argument& arg : same.call->args) {
    for_each_leaf(arg.value, [](Value& leaf) {
      if (leaf.is<int64_t>()) leaf = leaf.number();
    });
  }
  return subject_of(same);
}

/// Whether every call on which `found` was seen meets the condition of `known`.
bool meets_condition_of(const JudgedRule& known, const JudgedRule& found) {
  return std::ranges::all_of(known.condition, [&](const std::string& fact) {
    // Causes that proved to be one have the condition of the first.
    return std::ranges::count(found.facts, fact) > 0 || std::ranges::count(known.facts, fact) == 0;
  });
}

bool has_same_torch(const Report& a, const Report& b) {
  const auto version = a.versions.find("torch");
  return version != a.versions.end() && std::ranges::count(b.versions, *version) > 0;
}

/// What one report says of the entries of another.
class Index {
 public:
  Index(const Report& report, const Report& other)
      : has_other_seed_(report.seed != other.seed && report.versions == other.versions),
        has_same_torch_(has_same_torch(report, other)),
        finds_its_rules_(ran_on_dtensor(report) || report.command == "discover") {
    for (const Result& result : report.results) add(result);
  }

  const std::vector<Entry>& entries() const { return entries_; }

  bool holds(const Entry& entry) const { return holding_.contains(entry.key()); }

  /// Whether the run would have listed the entry. A check judges only the claims that it is given.
  bool judged(const Entry& entry) const {
    return judged_.contains(entry.rule == nullptr || finds_its_rules_ ? entry.subject
                                                                      : entry.key());
  }

  /// Whether the run audited the very same code, and only searched it in another way.
  bool differs_by_chance(const Entry& entry) const {
    const std::string& fingerprint = entry.result->fingerprint;
    if (fingerprint == kUsersCode) return false;
    const auto own = fingerprint_of_.find(entry.subject);
    if (own == fingerprint_of_.end() || own->second == kUsersCode) return false;
    // Format 1 did not always have fingerprints, and its search was then another.
    // Today only a job that failed lacks one.
    const bool predates_them = fingerprints_.empty() && !judged_.empty();
    if (predates_them) return has_same_torch_ && !fingerprint.empty();
    if (fingerprint.empty())
      return has_same_torch_ && entry.rule != nullptr && !own->second.empty();
    return has_other_seed_ && fingerprints_.contains(fingerprint);
  }

  /// Whether all that is wrong with the entry is as wrong here.
  bool knows(const Entry& entry) const {
    const auto is_as_bad = [&](const Entry& own) {
      if (own.standing != Standing::Failed) return own.standing >= entry.standing;
      return entry.standing != Standing::Failed ||
             own.rule->judgement.verdict == entry.rule->judgement.verdict;
    };
    if (!entry.is_cause() || entry.rule->fails.empty()) return any(entry.key(), is_as_bad);
    if (any(entry.key(), [](const Entry& own) { return own.rule->fails.empty(); })) return true;
    const auto is_alike = [&](const Entry& own) {
      return meets_condition_of(*own.rule, *entry.rule);
    };
    return std::ranges::all_of(
        entry.rule->fails, [&](const std::string& rule) { return any(entry.key(rule), is_alike); });
  }

  /// Whether any of it is still a finding here.
  bool has_part_of(const Entry& entry) const {
    const auto is_wrong = [&](const auto& rule) { return findings_.contains(entry.key(rule)); };
    if (!entry.is_cause() || entry.rule->fails.empty()) return findings_.contains(entry.key());
    return knows(entry) || std::ranges::any_of(entry.rule->fails, is_wrong);
  }

 private:
  template <class Predicate>
  bool any(const std::string& key, const Predicate& predicate) const {
    const auto [first, last] = findings_.equal_range(key);
    return std::any_of(first, last, [&](const auto& at) { return predicate(entries_[at.second]); });
  }

  void add(const Result& result) {
    const std::string subject = subject_key(result);
    if (result.error.empty()) judged_.insert(subject);
    fingerprint_of_.emplace(subject, result.fingerprint);
    if (!result.fingerprint.empty()) fingerprints_.insert(result.fingerprint);
    for (const Finding& finding : counted_findings({&result, 1})) add_finding({finding, subject});
    for (const JudgedRule& rule : result.rules) {
      Entry entry{{&result, &rule}, subject};
      judged_.insert(entry.key());
      // Which concrete rules an open operator shows depends on the calls that the seed drew.
      const bool stable = !result.open || !rule.general.empty();
      if (stable && rule.judgement.verdict == Verdict::Holds &&
          holding_.insert(entry.key()).second) {
        entries_.push_back(std::move(entry));
      }
    }
  }

  void add_finding(Entry entry) {
    findings_.emplace(entry.key(), entries_.size());
    if (entry.is_cause()) {
      for (const auto* rules : {&entry.rule->fails, &entry.rule->may_fail}) {
        for (const std::string& rule : *rules) findings_.emplace(entry.key(rule), entries_.size());
      }
    }
    entries_.push_back(std::move(entry));
  }

  /// And the same versions.
  bool has_other_seed_;
  bool has_same_torch_;
  bool finds_its_rules_;
  std::vector<Entry> entries_;
  /// Positions in `entries_`, under each of their keys.
  std::unordered_multimap<std::string, size_t> findings_;
  std::unordered_set<std::string> holding_;
  std::unordered_set<std::string> judged_;
  std::unordered_set<std::string> fingerprints_;
  /// By subject.
  std::unordered_map<std::string, std::string> fingerprint_of_;
};

}  // namespace

Comparison compare(const Report& before, const Report& after) {
  const Index old_index(before, after);
  const Index new_index(after, before);
  Comparison comparison;
  for (const Entry& entry : new_index.entries()) {
    if (entry.standing == Standing::Fine) {
      if (old_index.judged(entry) && !old_index.holds(entry)) comparison.gained.push_back(entry);
      continue;
    }
    const bool is_known = old_index.knows(entry);
    if (!is_known && !old_index.differs_by_chance(entry)) {
      comparison.added.push_back(entry);
      continue;
    }
    (is_known ? comparison.known : comparison.latent).push_back(entry);
    comparison.excused.insert(entry.address());
  }
  for (const Entry& entry : old_index.entries()) {
    if (entry.standing == Standing::Fine) {
      if (new_index.judged(entry) && !new_index.holds(entry)) comparison.lost.push_back(entry);
    } else if (!new_index.has_part_of(entry)) {
      const bool is_gone = new_index.judged(entry) && !new_index.differs_by_chance(entry);
      (is_gone ? comparison.fixed : comparison.unchecked).push_back(entry);
    }
  }
  return comparison;
}

}  // namespace shardcheck
