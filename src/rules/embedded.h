#pragma once

#include <span>
#include <string_view>

namespace shardcheck::rules {

/// A text file as it was when the program was built.
struct EmbeddedFile {
  std::string_view name;
  std::string_view text;
};

/// The files of rules/.
std::span<const EmbeddedFile> library_files();
/// The one file that begins each exported DTensor module.
std::span<const EmbeddedFile> dtensor_runtime();

}  // namespace shardcheck::rules
