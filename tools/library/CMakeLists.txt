add_executable(rule_library EXCLUDE_FROM_ALL main.cpp measure.cpp)
target_include_directories(rule_library PRIVATE ..)
target_link_libraries(rule_library PRIVATE
  shardcheck::rules shardcheck::kernels CLI11::CLI11 fmt::fmt Threads::Threads)
shardcheck_compile_options(rule_library)
