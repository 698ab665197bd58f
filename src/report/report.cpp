#include "report/report.h"

#include <array>

#include "op/binding.h"

namespace shardcheck {

JudgedRule reported(Judgement judgement, const Schema& schema) {
  if (auto& example = judgement.counterexample) example->call = abridge(schema, example->call);
  return {.judgement = std::move(judgement)};
}

void add_findings(Result& result, Findings findings, const Schema& schema) {
  for (Judgement& judgement : findings.rules) {
    result.rules.push_back(reported(std::move(judgement), schema));
  }
  result.error = std::move(findings.error);
  result.shape_only = std::move(findings.shape_only);
  result.tried += findings.tried;
  result.skipped += findings.skipped;
  result.bool_partials += findings.bool_partials;
}

std::string_view name_of(Verdict verdict) {
  constexpr std::array kNames = {"holds", "refuted", "inconclusive", "error"};
  return kNames.at(static_cast<size_t>(verdict));
}

std::string_view name_of(Reason reason) {
  constexpr std::array kNames = {"values", "shape", "layout", "error"};
  return kNames.at(static_cast<size_t>(reason));
}

}  // namespace shardcheck
