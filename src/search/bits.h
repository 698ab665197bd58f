#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

namespace shardcheck {

/// A set of small numbers: the traits of a case, or the cases that have a trait. Sets that are
/// combined must be of one size.
class Bits {
 public:
  Bits() = default;
  explicit Bits(size_t size) : words_((size + 63) / 64), size_(size) {}

  void set(size_t index) { words_[index / 64] |= uint64_t{1} << index % 64; }
  void push_back(bool bit) {
    if (size_ % 64 == 0) words_.push_back(0);
    words_.back() |= uint64_t{bit} << size_++ % 64;
  }

  size_t size() const { return size_; }
  bool operator[](size_t index) const { return (words_[index / 64] >> index % 64 & 1U) != 0; }

  friend Bits operator&(Bits a, const Bits& b) {
    for (size_t i = 0; i < a.words_.size(); ++i) a.words_[i] &= b.words_[i];
    return a;
  }
  friend Bits operator|(Bits a, const Bits& b) {
    for (size_t i = 0; i < a.words_.size(); ++i) a.words_[i] |= b.words_[i];
    return a;
  }
  friend Bits operator-(Bits a, const Bits& b) {
    for (size_t i = 0; i < a.words_.size(); ++i) a.words_[i] &= ~b.words_[i];
    return a;
  }
  bool includes(const Bits& other) const {
    return std::ranges::equal(words_, other.words_,
                              [](uint64_t own, uint64_t its) { return (its & ~own) == 0; });
  }
  auto operator<=>(const Bits&) const = default;

  int count() const { return count_among(*this); }
  int count_among(const Bits& other) const {
    int count = 0;
    for (size_t i = 0; i < words_.size(); ++i) {
      if (const uint64_t both = words_[i] & other.words_[i]) count += std::popcount(both);
    }
    return count;
  }

  template <class Visit>
  void for_each(Visit visit) const {
    for (size_t i = 0; i < words_.size(); ++i) {
      for (uint64_t word = words_[i]; word != 0; word &= word - 1) {
        visit((i * 64) + std::countr_zero(word));
      }
    }
  }

 private:
  std::vector<uint64_t> words_;
  size_t size_ = 0;
};

}  // namespace shardcheck
