shardcheck_layer(base)
shardcheck_layer(tensor ON base)
shardcheck_layer(mesh ON tensor)
shardcheck_layer(op ON mesh)
shardcheck_layer(calls ON op)
shardcheck_layer(kernels ON op)
shardcheck_layer(engine ON op USES rapidcheck)
# GCC warns, wrongly, about the optional inside RapidCheck's findLocalMin.
set_source_files_properties(engine/shrink.cpp PROPERTIES
  COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
shardcheck_layer(rules ON engine calls USES taocpp::pegtl)
file(GLOB library CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/rules/*.rules)
shardcheck_embed(shardcheck_rules library_files ${library})

if(SHARDCHECK_PYTHON_MODULE)
  add_subdirectory(python)
endif()
