#include "audit/variety.h"

#include <queue>
#include <unordered_map>

namespace shardcheck::audit {

std::vector<size_t> choose_varied(std::span<const Option> options, double budget, size_t least) {
  std::unordered_map<uint32_t, int> uses;
  const auto worth = [&](size_t option) {
    double gain = 0;
    for (const Feature& feature : options[option].features) {
      const double rank = 1 + uses[feature.id];
      gain += feature.weight / (rank * rank);
    }
    return gain / options[option].price;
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
    for (const Feature& feature : options[option].features) ++uses[feature.id];
  }
  return chosen;
}

}  // namespace shardcheck::audit
