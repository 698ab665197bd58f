set(SHARDCHECK_FUZZ_RUNS 10000 CACHE STRING "Inputs that each fuzzer tries under CTest")

# Coverage counters slow a layer down, so only those that hold a parser get them.
foreach(layer base mesh op rules report)
  target_compile_options(shardcheck_${layer} PRIVATE -fsanitize=fuzzer-no-link)
  target_link_options(shardcheck_${layer} INTERFACE -fsanitize=fuzzer-no-link)
endforeach()

# The fuzzer NAME.cpp, and a seeded run of it that starts from the files that match the globs.
function(shardcheck_fuzzer name layer)
  add_executable(fuzz_${name} ${name}.cpp entry.cpp)
  target_link_libraries(fuzz_${name} PRIVATE shardcheck::${layer})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  shardcheck_compile_options(fuzz_${name})
  # Given as files, the inputs are only read; libFuzzer would write its own into a folder.
  file(GLOB inputs ${ARGN})
  list(JOIN inputs "," inputs)
  add_test(NAME fuzz_${name} COMMAND fuzz_${name} -seed=1 -runs=${SHARDCHECK_FUZZ_RUNS}
    -max_len=8192 -timeout=10 -dict=${CMAKE_CURRENT_SOURCE_DIR}/words.dict -seed_inputs=${inputs})
  set_tests_properties(fuzz_${name} PROPERTIES LABELS fuzz)
endfunction()

shardcheck_fuzzer(calls report inputs/*.json)
shardcheck_fuzzer(report report ../cli/reports/*.json)
shardcheck_fuzzer(lines report inputs/*.txt)
shardcheck_fuzzer(rules rules inputs/*.rules)
