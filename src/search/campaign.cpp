#include "search/campaign.h"

#include <queue>

namespace shardcheck {

void Campaign::run(std::span<const Case> cases, Goal goal) {
  run(std::ssize(cases), [next = cases.begin()]() mutable { return *next++; }, goal);
}

void Campaign::run(int64_t draws, const CaseSource& source, Goal goal) {
  while (passes_ < goal.passes && failures_ < goal.failures && draws-- > 0) {
    const std::optional<Case> next = source();
    if (!next || !asked_.insert(identity_of(*next)).second) continue;
    const Reply reply = oracle_(*next);
    if (reply != Reply::Void) ++(reply == Reply::Passed ? passes_ : failures_);
  }
}

Case climb(Case start, double merit, Variation& variation, const Climb& goal) {
  for (int variants = 0, runs = 0;
       variants < goal.variants && runs < goal.runs && merit < goal.enough; ++variants) {
    std::optional<Case> variant = vary(start, variation);
    if (!variant || goal.merit(*variant) <= merit) continue;
    ++runs;
    if (!goal.accepts(*variant)) continue;
    start = std::move(*variant);
    // What the kernel accepts may change what the case is worth.
    merit = goal.merit(start);
  }
  return start;
}

std::vector<size_t> most_varied(std::span<const Option> options, double budget, size_t least) {
  Coverage coverage(Coverage::Of::Singles);
  const auto worth = [&](size_t option) {
    return coverage.gain(options[option].features) / options[option].price;
  };
  // Worth only falls, so an option that still leads once it is brought up to date is the best.
  std::priority_queue<std::pair<double, size_t>> queue;
  for (size_t option = 0; option < options.size(); ++option) queue.emplace(worth(option), option);
  std::vector<size_t> chosen;
  while (!queue.empty() && (budget > 0 || chosen.size() < least)) {
    const size_t option = queue.top().second;
    queue.pop();
    if (options[option].price > budget && chosen.size() >= least) continue;
    if (const double now = worth(option); !queue.empty() && now < queue.top().first) {
      queue.emplace(now, option);
      continue;
    }
    chosen.push_back(option);
    budget -= options[option].price;
    coverage.cover(options[option].features);
  }
  return chosen;
}

}  // namespace shardcheck
