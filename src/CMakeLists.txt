shardcheck_layer(base)
shardcheck_layer(tensor ON base)
shardcheck_layer(mesh ON tensor USES taocpp::pegtl)
shardcheck_layer(op ON mesh USES taocpp::pegtl)
shardcheck_layer(trace ON op)
shardcheck_layer(calls ON trace)
shardcheck_layer(kernels ON op)
shardcheck_layer(engine ON trace USES rapidcheck)
# GCC warns, wrongly, about the optional inside RapidCheck's findLocalMin.
set_source_files_properties(engine/shrink.cpp PROPERTIES
  COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
shardcheck_layer(rules ON engine calls USES taocpp::pegtl)
file(GLOB library CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/rules/*.rules)
shardcheck_embed(shardcheck_rules library_files ${library})
shardcheck_embed(shardcheck_rules dtensor_runtime
  ${CMAKE_CURRENT_SOURCE_DIR}/rules/export/dtensor_runtime.py)
shardcheck_layer(report ON engine USES nlohmann_json::nlohmann_json taocpp::pegtl)
shardcheck_layer(audit ON report rules)
shardcheck_layer(cli ON audit report rules kernels USES CLI11::CLI11 spdlog::spdlog Threads::Threads)
target_compile_definitions(shardcheck_cli PRIVATE SHARDCHECK_VERSION="${PROJECT_VERSION}")
# No trial runs through these, and optimising them fully would double a first build.
target_compile_options(shardcheck_report PRIVATE $<$<CONFIG:Release>:-O1>)
target_compile_options(shardcheck_audit PRIVATE $<$<CONFIG:Release>:-O1>)
target_compile_options(shardcheck_cli PRIVATE $<$<CONFIG:Release>:-O1>)

add_executable(shardcheck cli/main.cpp)
target_link_libraries(shardcheck PRIVATE shardcheck::cli)
shardcheck_compile_options(shardcheck)
set_target_properties(shardcheck PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

if(SHARDCHECK_PYTHON_MODULE)
  add_subdirectory(python)
endif()
