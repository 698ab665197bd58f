# Compiles text files into `target`, as the function `shardcheck::rules::<function>` that lists
# their names and texts. Changing a file configures the build again.
function(shardcheck_embed target function)
  set(rows "")
  foreach(path IN LISTS ARGN)
    cmake_path(GET path FILENAME name)
    file(READ ${path} text)
    string(APPEND rows "      {\"${name}\", R\"embedded(${text})embedded\"},\n")
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[
#include <vector>

#include "rules/embedded.h"

std::span<const shardcheck::rules::EmbeddedFile> shardcheck::rules::@function@() {
  static const std::vector<EmbeddedFile> files = {
@rows@  };
  return files;
}
]])
  target_sources(${target} PRIVATE ${source})
endfunction()
