shardcheck_layer(base)
shardcheck_layer(tensor ON base)
shardcheck_layer(mesh ON tensor)
shardcheck_layer(op ON mesh)
shardcheck_layer(kernels ON op)

if(SHARDCHECK_PYTHON_MODULE)
  add_subdirectory(python)
endif()
