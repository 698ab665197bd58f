# Each library comes from the system if it is there, and else from a pinned release.
include(FetchContent)

macro(shardcheck_require package repository revision)
  # Not through PATH: an active conda environment has a fmt that the system's spdlog cannot use.
  find_package(${package} CONFIG QUIET NO_SYSTEM_ENVIRONMENT_PATH)
  if(NOT ${package}_FOUND)
    message(STATUS "${package} is not installed; fetching ${repository} at ${revision}")
    FetchContent_Declare(${package} SYSTEM
      URL https://github.com/${repository}/archive/${revision}.tar.gz)
    FetchContent_MakeAvailable(${package})
    set_property(GLOBAL APPEND PROPERTY SHARDCHECK_FETCHED ${package})
  else()
    set_property(GLOBAL APPEND PROPERTY SHARDCHECK_FOUND ${package})
  endif()
endmacro()

set(SPDLOG_FMT_EXTERNAL ON)
set(EXPECTED_BUILD_TESTS OFF)
set(EXPECTED_BUILD_PACKAGE OFF)

find_package(Threads REQUIRED)
shardcheck_require(fmt fmtlib/fmt 11.2.0)
shardcheck_require(spdlog gabime/spdlog v1.15.3)
shardcheck_require(nlohmann_json nlohmann/json v3.12.0)
shardcheck_require(CLI11 CLIUtils/CLI11 v2.5.0)
shardcheck_require(rapidcheck emil-e/rapidcheck ff6af6fc683159deb51c543b065eba14dfcf329b)
shardcheck_require(tl-expected TartanLlama/expected v1.1.0)
shardcheck_require(pegtl taocpp/PEGTL 3.2.8)
if(SHARDCHECK_TESTS)
  shardcheck_require(Catch2 catchorg/Catch2 v3.8.1)
endif()
