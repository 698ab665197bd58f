#include "report/merge.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "base/error.h"
#include "base/text.h"

namespace shardcheck {
namespace {

std::string_view difference(const Report& a, const Report& b) {
  if (a.command != b.command) return "commands";
  if (a.seed != b.seed) return "seeds";
  if (a.kernels != b.kernels || a.versions != b.versions) return "kernels or versions";
  if (a.run != b.run || a.jobs != b.jobs) return "operators, calls or flags";
  return a.part.count != b.part.count ? "numbers of parts" : "";
}

void require_complete(const NamedReport& part) {
  const Report& report = part.report;
  if (report.run.empty()) throw InputError(part.name + ": it does not say which run it is from");
  if (report.interrupted) throw InputError(part.name + ": its run was interrupted; run it again");
  const auto fail = [&] {
    throw InputError(fmt::format("{}: its results are not those of part {}/{}", part.name,
                                 report.part.index, report.part.count));
  };
  int64_t next = report.part.index - 1;
  for (const Result& result : report.results) {
    if (result.job == next && next < report.jobs) {
      next += report.part.count;
    } else if (result.job != next - report.part.count) {
      fail();
    }
  }
  if (next < report.jobs) fail();
}

/// `parts` are sorted by index.
void require_each_once(const std::vector<NamedReport>& parts) {
  const int count = parts[0].report.part.count;
  for (size_t i = 1; i < parts.size(); ++i) {
    if (parts[i].report.part != parts[i - 1].report.part) continue;
    throw InputError(fmt::format("part {}/{} is repeated: {} and {}", parts[i].report.part.index,
                                 count, parts[i - 1].name, parts[i].name));
  }
  if (std::ssize(parts) == count) return;
  int absent = 1;
  while (absent <= std::ssize(parts) && parts[absent - 1].report.part.index == absent) ++absent;
  throw InputError(fmt::format("part {}/{} is missing: only {} given", absent, count,
                               count_of(parts.size(), "part")));
}

}  // namespace

Report merge(std::vector<NamedReport> parts) {
  if (parts.empty()) throw InputError("there are no reports to merge");
  for (const NamedReport& part : parts) {
    require_complete(part);
    if (const auto what = difference(parts[0].report, part.report); !what.empty()) {
      throw InputError(fmt::format("{} and {} are from different runs: their {} differ",
                                   parts[0].name, part.name, what));
    }
  }
  std::ranges::stable_sort(parts, {}, [](const NamedReport& p) { return p.report.part.index; });
  require_each_once(parts);

  Report whole = std::move(parts[0].report);
  whole.part = {};
  for (NamedReport& part : std::span(parts).subspan(1)) {
    whole.seconds = std::max(whole.seconds, part.report.seconds);
    std::ranges::move(part.report.results, std::back_inserter(whole.results));
  }
  std::ranges::stable_sort(whole.results, {}, &Result::job);
  return whole;
}

}  // namespace shardcheck
