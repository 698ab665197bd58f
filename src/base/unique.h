#pragma once

#include <algorithm>
#include <vector>

namespace shardcheck {

/// Appends `item` unless it is there already. Returns whether it was new.
template <class T>
bool add_new(std::vector<T>& items, const T& item) {
  const bool is_new = std::ranges::find(items, item) == items.end();
  if (is_new) items.push_back(item);
  return is_new;
}

}  // namespace shardcheck
