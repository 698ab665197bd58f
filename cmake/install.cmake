# `cmake --install` gives the command, and the layers for `find_package(shardcheck)`.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

install(TARGETS shardcheck)

get_property(fetched GLOBAL PROPERTY SHARDCHECK_FETCHED)
if(fetched)
  message(STATUS "Only the command can be installed: the libraries would need ${fetched} installed")
  return()
endif()

set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/shardcheck)
get_property(layers GLOBAL PROPERTY SHARDCHECK_LAYERS)
install(TARGETS ${layers} EXPORT shardcheck
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/shardcheck)
install(DIRECTORY src/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/shardcheck
  FILES_MATCHING PATTERN *.h PATTERN python EXCLUDE)
install(EXPORT shardcheck NAMESPACE shardcheck:: FILE shardcheck-targets.cmake
  DESTINATION ${package_directory})

get_property(packages GLOBAL PROPERTY SHARDCHECK_FOUND)
list(REMOVE_ITEM packages Catch2)
file(CONFIGURE OUTPUT shardcheck-config.cmake @ONLY CONTENT [[
include(CMakeFindDependencyMacro)
find_dependency(Threads)
foreach(shardcheck_dependency IN ITEMS @packages@)
  find_dependency(${shardcheck_dependency} CONFIG NO_SYSTEM_ENVIRONMENT_PATH)
endforeach()
include(${CMAKE_CURRENT_LIST_DIR}/shardcheck-targets.cmake)
]])
write_basic_package_version_file(shardcheck-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES
  ${PROJECT_BINARY_DIR}/shardcheck-config.cmake
  ${PROJECT_BINARY_DIR}/shardcheck-config-version.cmake
  DESTINATION ${package_directory})
