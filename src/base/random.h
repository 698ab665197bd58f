#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <string_view>

namespace shardcheck {

/// SplitMix64. The standard distributions differ between libraries and cost ten times as much,
/// and a seed must give the same report everywhere.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t bits() {
    uint64_t z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }

  /// In [0, count).
  int64_t below(uint64_t count) {
    return static_cast<int64_t>((static_cast<__uint128_t>(bits()) * count) >> 64);
  }

  /// In [low, high].
  int64_t between(int64_t low, int64_t high) { return low + below(high - low + 1); }

  /// In [0, 1).
  double unit() { return static_cast<double>(static_cast<int64_t>(bits() >> 11)) * 0x1p-53; }

  bool one_in(uint64_t count) { return below(count) == 0; }

  template <class Items>
  auto pick(const Items& items) {
    return *std::next(std::begin(items), below(std::size(items)));
  }

  template <class T>
  T pick(std::initializer_list<T> items) {
    return items.begin()[below(items.size())];
  }

 private:
  uint64_t state_;
};

/// A seed for one part of the work, so that no part depends on what ran before it.
inline uint64_t derive_seed(uint64_t seed, uint64_t part) {
  return Random(Random(seed).bits() ^ part).bits();
}

inline uint64_t derive_seed(uint64_t seed, std::string_view name) {
  for (const char letter : name) seed = derive_seed(seed, static_cast<unsigned char>(letter));
  return seed;
}

}  // namespace shardcheck
