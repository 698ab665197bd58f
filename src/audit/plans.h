#pragma once

#include <string>
#include <vector>

#include "audit/system.h"
#include "search/campaign.h"
#include "search/traits.h"

namespace shardcheck::audit {

/// A generated call, with the rules for one axis that the system may have for it.
struct Sample {
  Sample(const Schema& schema, const Vocabulary& vocabulary, Call bound, const Mesh& mesh);

  Call call;
  Mesh mesh;
  Features features;
  size_t oddities = 0;
  /// What its rules probably depend on: its flags and integer arguments; those with the number of
  /// dimensions of each tensor; and the kinds of its dtypes.
  std::string options;
  std::string outline;
  std::string dtypes;
  std::vector<Rule> rows;
};

/// A rule, or only its inputs, to try on a sample.
struct Plan {
  const Sample* sample = nullptr;
  Rule rule;
  Context context;
  /// The argument in which the call that comes first differs, if one does.
  std::string varied_argument;

  Case placed() const { return {sample->call, sample->mesh, rule.inputs}; }
};

/// Something that sets a plan apart, and weighs as much as several of its traits.
struct Distinction {
  std::string name;
  double weight = 1;
};
using Distinctions = std::vector<Distinction>;

/// Far more plans than there is time for, of which the most varied are carried out.
class Plans {
 public:
  explicit Plans(const Vocabulary& vocabulary) : vocabulary_(vocabulary) {}

  /// The traits of the plan's case count as new under each new `group`.
  void add(Plan plan, double price, const std::string& group, const Distinctions& distinctions);
  /// Best first. See `most_varied`.
  std::vector<Plan> choose(double budget, size_t least = 1) const;

 private:
  const Vocabulary& vocabulary_;
  std::vector<Plan> plans_;
  std::vector<Option> options_;
};

}  // namespace shardcheck::audit
