#include "report/findings.h"

#include <algorithm>
#include <unordered_map>

#include "report/json.h"

namespace shardcheck {
namespace {

std::string identity_of(const Finding& finding, const std::string& subject) {
  if (finding.rule == nullptr) return subject;
  const bool by_kind = finding.result->open && !finding.rule->kind.empty();
  return subject + '\n' + (by_kind ? finding.rule->kind : finding.rule->text());
}

/// A report's rules and findings by identity.
class Index {
 public:
  explicit Index(const Report& report) {
    for (const Result& result : report.results) add(result);
  }

  struct Entry {
    Finding finding;
    std::string subject;
    std::string identity;
  };

  const std::vector<Entry>& entries() const { return entries_; }

  /// The worst standing of what has the entry's identity here.
  Standing standing(const Entry& entry) const {
    const auto found = standings_.find(entry.identity);
    return found == standings_.end() ? Standing::Fine : found->second;
  }
  bool holds(const Entry& entry) const { return holding_.contains(entry.identity); }
  bool judged(const Entry& entry) const { return judged_.contains(entry.subject); }

 private:
  void add(const Result& result) {
    const std::string subject = subject_of(result);
    if (result.error.empty()) judged_.insert(subject);
    for (const Finding& finding : findings_of({&result, 1})) {
      entries_.push_back({finding, subject, identity_of(finding, subject)});
      Standing& worst = standings_[entries_.back().identity];
      worst = std::max(worst, finding.standing);
    }
    for (const JudgedRule& rule : result.rules) {
      // Which concrete rules an open operator shows depends on the calls that the seed drew.
      const bool stable = !result.open || !rule.general.empty();
      if (!stable || rule.judgement.verdict != Verdict::Holds) continue;
      const Finding sound{&result, &rule};
      std::string identity = identity_of(sound, subject);
      if (holding_.insert(identity).second) {
        entries_.push_back({sound, subject, std::move(identity)});
      }
    }
  }

  std::vector<Entry> entries_;
  std::unordered_map<std::string, Standing> standings_;
  std::unordered_set<std::string> holding_;
  std::unordered_set<std::string> judged_;
};

}  // namespace

std::string subject_of(const Result& result) {
  if (result.open || !result.call) return result.op;
  Call call = *result.call;
  std::ranges::sort(call.args, {}, &Argument::name);
  return result.op + to_json(call) + (result.mesh ? to_string(*result.mesh) : "");
}

Standing standing_of(const JudgedRule& rule) {
  const Verdict verdict = rule.judgement.verdict;
  if (rule.expect) return verdict == *rule.expect ? Standing::Fine : Standing::Failed;
  if (verdict == Verdict::Holds) return Standing::Fine;
  return verdict == Verdict::Refuted ? Standing::Failed : Standing::Unjudged;
}

std::vector<Finding> findings_of(std::span<const Result> results) {
  std::vector<Finding> findings;
  for (const Result& result : results) {
    if (!result.error.empty() || (result.skipped > 0 && !result.open)) {
      findings.push_back({&result, nullptr, Standing::Unjudged});
    }
    for (const JudgedRule& rule : result.rules) {
      const Standing standing = standing_of(rule);
      if (standing != Standing::Fine) findings.push_back({&result, &rule, standing});
    }
  }
  return findings;
}

Standing worst_of(std::span<const Finding> findings) {
  Standing worst = Standing::Fine;
  for (const Finding& finding : findings) worst = std::max(worst, finding.standing);
  return worst;
}

Comparison compare(const Report& before, const Report& after) {
  const Index old_index(before);
  const Index new_index(after);
  Comparison comparison;
  for (const auto& entry : new_index.entries()) {
    const Finding& finding = entry.finding;
    if (finding.standing == Standing::Fine) {
      if (old_index.judged(entry) && !old_index.holds(entry)) comparison.gained.push_back(finding);
    } else if (old_index.standing(entry) < finding.standing) {
      comparison.added.push_back(finding);
    } else {
      comparison.known.push_back(finding);
      comparison.excused.insert(finding.rule != nullptr ? static_cast<const void*>(finding.rule)
                                                        : finding.result);
    }
  }
  for (const auto& entry : old_index.entries()) {
    const Finding& finding = entry.finding;
    if (finding.standing == Standing::Fine) {
      if (new_index.judged(entry) && !new_index.holds(entry)) comparison.lost.push_back(finding);
    } else if (new_index.standing(entry) == Standing::Fine) {
      (new_index.judged(entry) ? comparison.fixed : comparison.unchecked).push_back(finding);
    }
  }
  return comparison;
}

std::vector<Finding> counted_findings(std::span<const Result> results, const Comparison* baseline) {
  std::vector<Finding> findings = findings_of(results);
  if (baseline == nullptr) return findings;
  std::erase_if(findings, [&](const Finding& finding) { return baseline->excuses(finding); });
  return findings;
}

void Totals::add(const Result& result) {
  if (!result.error.empty()) ++errors;
  if (result.open && result.call) ++groups;
  missing += std::ssize(result.missing);
  for (const JudgedRule& rule : result.rules) {
    const Verdict verdict = rule.judgement.verdict;
    if (verdict == Verdict::Holds) ++holds;
    if (verdict == Verdict::Refuted) ++refuted;
    if (verdict == Verdict::Inconclusive) ++inconclusive;
    if (verdict == Verdict::Error) ++errors;
    if (rule.expect) ++(verdict == *rule.expect ? expected : unexpected);
  }
}

Totals totals_of(std::span<const Result> results) {
  Totals totals;
  for (const Result& result : results) totals.add(result);
  return totals;
}

std::vector<std::span<const Result>> split_by_job(std::span<const Result> results) {
  std::vector<std::span<const Result>> jobs;
  while (!results.empty()) {
    const auto other = std::ranges::find_if(results, [&](const Result& result) {
      return result.job != results[0].job || result.op != results[0].op;
    });
    jobs.emplace_back(results.begin(), other);
    results = {other, results.end()};
  }
  return jobs;
}

}  // namespace shardcheck
