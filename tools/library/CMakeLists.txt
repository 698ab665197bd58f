add_executable(rule_library EXCLUDE_FROM_ALL main.cpp measure.cpp regenerate.cpp)
target_include_directories(rule_library PRIVATE ..)
target_link_libraries(rule_library PRIVATE
  shardcheck::rules shardcheck::report shardcheck::kernels nlohmann_json::nlohmann_json fmt::fmt Threads::Threads)
shardcheck_compile_options(rule_library)
