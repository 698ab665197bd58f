find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

# bridge/ runs on every kernel call, so it is optimised for speed; bindings/ is glue.
file(GLOB bridge CONFIGURE_DEPENDS bridge/*.cpp)
file(GLOB bindings CONFIGURE_DEPENDS bindings/*.cpp)
if(NOT SKBUILD)
  list(APPEND bindings ${PROJECT_SOURCE_DIR}/tests/python/conformance/bindings.cpp)
  set_source_files_properties(bindings/module.cpp PROPERTIES
    COMPILE_DEFINITIONS SHARDCHECK_CONFORMANCE)
endif()
set_source_files_properties(${bindings} PROPERTIES COMPILE_OPTIONS -O1)
set_source_files_properties(bindings/reports.cpp PROPERTIES
  COMPILE_DEFINITIONS SHARDCHECK_VERSION="${PROJECT_VERSION}")

nanobind_add_module(shardcheck_python NOMINSIZE NB_SUPPRESS_WARNINGS ${bridge} ${bindings})
target_link_libraries(shardcheck_python PRIVATE shardcheck::calls shardcheck::cli fmt::fmt)
shardcheck_compile_options(shardcheck_python)
if(LINUX)
  # Debian's librapidcheck.a is not position-independent.
  target_link_options(shardcheck_python PRIVATE LINKER:-Bsymbolic)
endif()

# A developer's build puts the module in the package, which then runs from the checkout.
if(SKBUILD)
  set(package ${CMAKE_CURRENT_BINARY_DIR})
else()
  set(package ${CMAKE_CURRENT_SOURCE_DIR}/shardcheck)
endif()
set_target_properties(shardcheck_python PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})

# The stub generator imports the modules that signatures name. An empty package around the module
# keeps it from finding another copy, and from needing the real one's dependencies.
set(stage ${CMAKE_CURRENT_BINARY_DIR}/stage)
file(WRITE ${stage}/shardcheck/__init__.py "")
file(WRITE ${stage}/shardcheck/values.py "")
add_custom_command(TARGET shardcheck_python POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:shardcheck_python> ${stage}/shardcheck
  COMMAND ${Python_EXECUTABLE} -m nanobind.stubgen -q -i ${stage} -m shardcheck._core
          -o ${package}/_core.pyi)

if(SKBUILD)
  install(TARGETS shardcheck_python LIBRARY DESTINATION shardcheck COMPONENT python)
  install(FILES ${package}/_core.pyi DESTINATION shardcheck COMPONENT python)
endif()
