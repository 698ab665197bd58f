#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace shardcheck {

/// The number of ways to choose one item from each of `lists`, or a vast number if it is larger.
template <class Lists>
int64_t count_choices(const Lists& lists) {
  constexpr double kVast = 1e15;
  double count = 1;
  for (const auto& list : lists) count = std::min(count * static_cast<double>(list.size()), kVast);
  return static_cast<int64_t>(count);
}

/// Calls `visit` with each way to choose one item from each of `lists`, while it returns true.
/// Returns how many choices are left unvisited or were refused.
template <class T, class Visit>
int64_t for_each_choice(const std::vector<std::vector<T>>& lists, Visit visit) {
  std::vector<T> choice;
  const int64_t count = count_choices(lists);
  for (int64_t number = 0; number < count; ++number) {
    choice.clear();
    int64_t rest = number;
    for (const std::vector<T>& list : lists) {
      choice.push_back(list[rest % std::ssize(list)]);
      rest /= std::ssize(list);
    }
    if (!visit(choice)) return count - number;
  }
  return 0;
}

}  // namespace shardcheck
