#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <initializer_list>
#include <span>
#include <stdexcept>

namespace shardcheck {

/// A short, trivially copyable vector: C++26's `inplace_vector`, with signed indices. Boost's
/// `static_vector` builds a shape in 4 ns against our 7, and copies and compares it no faster, but
/// is not trivially copyable and would add 100 of Boost's headers to every build from source.
template <class T, int Capacity>
class InlineVector {
 public:
  using value_type = T;

  InlineVector() = default;
  InlineVector(std::initializer_list<T> items) : InlineVector(std::span<const T>(items)) {}
  explicit InlineVector(std::span<const T> items) {
    for (const T& item : items) push_back(item);
  }

  static InlineVector filled(int count, const T& item) {
    InlineVector result;
    for (int i = 0; i < count; ++i) result.push_back(item);
    return result;
  }

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return items_.data(); }
  const T* data() const { return items_.data(); }
  T* begin() { return data(); }
  T* end() { return data() + size_; }
  const T* begin() const { return data(); }
  const T* end() const { return data() + size_; }
  T& operator[](std::ptrdiff_t index) { return items_[index]; }
  const T& operator[](std::ptrdiff_t index) const { return items_[index]; }
  T& back() { return items_[size_ - 1]; }
  const T& back() const { return items_[size_ - 1]; }

  void push_back(const T& item) {
    if (size_ == Capacity) throw std::length_error("too many dimensions");
    items_[size_++] = item;
  }
  void pop_back() { --size_; }

  void insert(std::ptrdiff_t index, const T& item) {
    push_back(item);
    std::rotate(begin() + index, end() - 1, end());
  }

  void erase(std::ptrdiff_t index) {
    std::rotate(begin() + index, begin() + index + 1, end());
    pop_back();
  }

  friend bool operator==(const InlineVector& a, const InlineVector& b) {
    if (a.size_ != b.size_) return false;
    for (int i = 0; i < a.size_; ++i) {
      if (!(a[i] == b[i])) return false;
    }
    return true;
  }

 private:
  std::array<T, Capacity> items_{};
  int size_ = 0;
};

}  // namespace shardcheck
