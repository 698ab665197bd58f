# Warnings and arithmetic for all of the project's own code.
function(shardcheck_compile_options target)
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare
    # Integers wrap as tensors' do, and a seed gives the same floats with or without FMA.
    -fwrapv -ffp-contract=off -fno-math-errno -fno-trapping-math)
endfunction()

# Groups the sources of `target` by folder for a unity build. Parsing the same headers for each
# file is most of the work otherwise.
function(shardcheck_unity target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${SHARDCHECK_UNITY} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# One folder under src/ as the library shardcheck::<name>. It stands ON other layers, USES
# libraries in its sources, and SHOWS those that its headers include.
function(shardcheck_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "ON;USES;SHOWS")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(shardcheck_${name} STATIC ${sources})
  add_library(shardcheck::${name} ALIAS shardcheck_${name})
  set_target_properties(shardcheck_${name} PROPERTIES EXPORT_NAME ${name})
  set_property(GLOBAL APPEND PROPERTY SHARDCHECK_LAYERS shardcheck_${name})
  list(TRANSFORM layer_ON PREPEND shardcheck_)
  target_link_libraries(shardcheck_${name}
    PUBLIC ${layer_ON} ${layer_SHOWS} PRIVATE fmt::fmt ${layer_USES})
  target_include_directories(shardcheck_${name} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>)
  target_compile_features(shardcheck_${name} PUBLIC cxx_std_20)
  shardcheck_compile_options(shardcheck_${name})
  shardcheck_unity(shardcheck_${name})
endfunction()
