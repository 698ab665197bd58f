#include "search/campaign.h"

#include <rapidcheck/seq/Create.h>
#include <rapidcheck/seq/Transform.h>

#include <queue>

namespace shardcheck {

Cases cases_in(std::span<const Case> cases) {
  return rc::seq::fromIteratorRange(cases.begin(), cases.end());
}

Cases cases_from(int64_t count, std::function<std::optional<Case>()> draw) {
  return rc::seq::mapMaybe(rc::seq::range<int64_t>(0, std::max<int64_t>(count, 0)),
                           [draw = std::move(draw)](int64_t) -> rc::Maybe<Case> {
                             if (auto drawn = draw()) return std::move(*drawn);
                             return rc::Nothing;
                           });
}

void Campaign::run(Cases& cases, Goal goal) {
  while (passes_ < goal.passes && failures_ < goal.failures) {
    const rc::Maybe<Case> next = cases.next();
    if (!next) return;
    if (!asked_.insert(identity_of(*next)).second) continue;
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
