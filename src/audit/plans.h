#pragma once

#include <cstdint>
#include <functional>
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
};

/// Far more plans than there is time for, of which the most varied are carried out.
class Agenda {
 public:
  /// Each feature of the plan counts as new under each new `theme`. A plan also stands out by its
  /// `marks`, which weigh as much as several facts.
  void add(Plan plan, double price, const std::string& theme,
           const std::vector<std::string>& marks = {});
  /// Best first.
  std::vector<Plan> choose(double budget, size_t least = 1) const;

 private:
  std::vector<Plan> plans_;
  std::vector<Option> options_;
};

/// What the rules for a call probably depend on: its flags, its dimension arguments and the number
/// of dimensions of each tensor.
std::string outline_of(const Call& call);

}  // namespace shardcheck::audit
