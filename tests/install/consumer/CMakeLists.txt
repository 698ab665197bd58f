# Another project, which checks the sharding rules of a kernel of its own.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

find_package(shardcheck 0.1 REQUIRED)
find_package(Catch2 REQUIRED)

add_executable(row_sums_test row_sums_test.cpp)
target_link_libraries(row_sums_test PRIVATE shardcheck::engine shardcheck::kernels rapidcheck_catch)
if(Catch2_VERSION_MAJOR EQUAL 2)
  target_link_libraries(row_sums_test PRIVATE Catch2::Catch2)
  target_compile_definitions(row_sums_test PRIVATE CATCH_CONFIG_MAIN)
else()
  target_link_libraries(row_sums_test PRIVATE Catch2::Catch2WithMain)
endif()
