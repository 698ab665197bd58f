#include "fuzz.h"
#include "op/binding.h"
#include "report/json.h"

/// Calls files and jobs: what is read can be bound or refused, and is written as it was read.
void shardcheck::fuzz(std::string_view text) {
  static const Schema kSchema = parse_schema(
      "test::f(Tensor self, Tensor?[] others=[], int[2]? dim=None, Scalar alpha=1, bool "
      "flag=False, "
      "*, ScalarType? dtype=None, str mode='a') -> Tensor");
  auto jobs = unless_refused([&] { return parse_calls(text, ""); }).value_or(std::vector<Job>());
  if (auto job = unless_refused([&] { return parse_job(text, ""); })) jobs.push_back(*job);
  for (const Job& job : jobs) {
    if (job.call) unless_refused([&] { return bind_call(kSchema, *job.call); });
    const std::string written = to_json(job);
    require(to_json(parse_job(written, "")) == written);
  }
}
