add_executable(demangle_test demangle_test.c)
target_link_libraries(demangle_test PRIVATE fabtape_check)
add_test(NAME symbols/demangle COMMAND demangle_test)

add_executable(forge_stack forge_stack.c)
target_link_libraries(forge_stack PRIVATE fabtape_tapeset)

if(NOT FABTAPE_SANITIZE)
  add_library(fake_mpi SHARED fake_mpi.c)
  target_link_libraries(fake_mpi PRIVATE soliloquy PkgConfig::FABRIC)
  target_compile_options(fake_mpi PRIVATE -O2 -fvisibility=default -Wno-missing-prototypes)
  target_link_options(fake_mpi PRIVATE -s)
  set_target_properties(fake_mpi PROPERTIES OUTPUT_NAME mpi SOVERSION 12)
endif()
