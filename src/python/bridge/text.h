#pragma once

#include <nanobind/nanobind.h>

#include <string>

namespace shardcheck {

/// `str(object)` as UTF-8. A lone surrogate, which UTF-8 cannot hold, becomes its escape.
std::string text_of(nanobind::handle object);

/// The exception and a line for each of the user's frames.
std::string describe(const nanobind::python_error& error);

}  // namespace shardcheck
