#pragma once

#include <string>
#include <vector>

#include "audit/facts.h"
#include "audit/subject.h"
#include "audit/variety.h"
#include "calls/features.h"
#include "engine/settings.h"

namespace shardcheck::audit {

/// A generated call, with the rules for one axis that the subject may have for it.
struct Specimen {
  Call call;
  Mesh mesh;
  Facts facts;
  Description description;
  /// What its rules probably depend on: its flags and integer arguments, and those with the number
  /// of dimensions of each tensor.
  std::string options;
  std::string outline;
  std::vector<Rule> rows;
};

/// Generated calls that have a tensor, on the settings' meshes or else on 2 to 4 ranks and 2x2.
std::vector<Specimen> draw_specimens(const Operator& op, Subject& subject,
                                     const Settings& settings);

/// A rule, or only its inputs, to try on a specimen.
struct Plan {
  const Specimen* specimen = nullptr;
  Rule rule;
  Context context;

  Placed placed() const { return {specimen->call, specimen->mesh, rule.inputs}; }
  Facts facts() const;
  /// The argument in which the call that comes first differs.
  const std::string& varied_argument() const;
};

/// Something that sets a plan apart, and weighs as much as several of its features.
struct Mark {
  std::string name;
  double weight = 1;
};
using Marks = std::vector<Mark>;

/// Far more plans than there is time for, of which the most varied are carried out.
class Agenda {
 public:
  /// The features of the plan's call count as new under each new `theme`.
  void add(Plan plan, double price, const std::string& theme, const Marks& marks);
  /// Best first.
  std::vector<Plan> choose(double budget, size_t least = 1) const;

 private:
  std::vector<Plan> plans_;
  std::vector<Option> options_;
};

}  // namespace shardcheck::audit
