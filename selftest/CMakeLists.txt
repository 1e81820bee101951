# The programs that `fabtape selftest` records.
if(FABTAPE_LIBFABRIC)
  add_private_program(fabtape-selftest-ofi mixes.c ofi.c)
  target_link_libraries(fabtape-selftest-ofi PRIVATE fabtape_format PkgConfig::FABRIC)
endif()
if(FABTAPE_VERBS)
  add_private_program(fabtape-selftest-verbs mixes.c verbs.c)
  target_link_libraries(fabtape-selftest-verbs PRIVATE fabtape_format PkgConfig::VERBS)
endif()
