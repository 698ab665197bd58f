#pragma once

#include <concepts>
#include <string>
#include <utility>
#include <variant>

namespace shardcheck {

/// Why a kernel refuses its arguments. Most candidate rules end in one, so it is never thrown.
struct Rejection {
  std::string message;
};

inline Rejection reject(std::string message) { return {std::move(message)}; }

/// A value, or the rejection that took its place.
template <class T>
class [[nodiscard]] Expected {
 public:
  // NOLINTBEGIN(google-explicit-constructor): a kernel returns either one as it is.
  Expected(T value) : state_(std::move(value)) {}
  Expected(Rejection rejection) : state_(std::move(rejection)) {}
  // NOLINTEND(google-explicit-constructor)

  explicit operator bool() const { return state_.index() == 0; }
  T& operator*() { return std::get<0>(state_); }
  const T& operator*() const { return std::get<0>(state_); }
  T* operator->() { return &**this; }
  const T* operator->() const { return &**this; }
  const Rejection& rejection() const { return std::get<1>(state_); }

 private:
  std::variant<T, Rejection> state_;
};

using Status = Expected<std::monostate>;
inline constexpr std::monostate kOk;

}  // namespace shardcheck
