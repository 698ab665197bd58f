#pragma once

#include <bit>
#include <cstdint>
#include <vector>

namespace shardcheck::rules {

/// A growing set of rows, whose words the guard search combines directly.
class Bits {
 public:
  void push_back(bool bit) {
    if (size_ % 64 == 0) words_.push_back(0);
    words_.back() |= uint64_t{bit} << size_++ % 64;
  }

  size_t size() const { return size_; }
  const std::vector<uint64_t>& words() const { return words_; }
  bool operator[](size_t row) const { return (words_[row / 64] >> row % 64 & 1U) != 0; }

  Bits& operator&=(const Bits& other) {
    for (size_t i = 0; i < words_.size(); ++i) words_[i] &= other.words_[i];
    return *this;
  }

  int count() const {
    int count = 0;
    for (const uint64_t word : words_) count += std::popcount(word);
    return count;
  }

  template <class Visit>
  void for_each(Visit visit) const {
    for (size_t i = 0; i < words_.size(); ++i) {
      for (uint64_t word = words_[i]; word != 0; word &= word - 1) {
        visit(i * 64 + std::countr_zero(word));
      }
    }
  }

 private:
  std::vector<uint64_t> words_;
  size_t size_ = 0;
};

}  // namespace shardcheck::rules
