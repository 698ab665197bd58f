#pragma once

#include <string>
#include <tl/expected.hpp>
#include <utility>

namespace shardcheck {

/// A value, or why a kernel refuses its arguments. Most candidate rules end in a refusal, so it is
/// never thrown.
template <class T>
using Expected = tl::expected<T, std::string>;
using Rejection = tl::unexpected<std::string>;

inline Rejection reject(std::string message) { return Rejection(std::move(message)); }

using Status = Expected<tl::monostate>;
inline constexpr tl::monostate kOk;

}  // namespace shardcheck
