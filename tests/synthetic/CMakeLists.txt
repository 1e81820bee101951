add_library(synthetic STATIC builder/expect.c builder/heap.c builder/main.c builder/ofi.c builder/process.c
                             builder/transfers.c builder/verbs.c)
target_include_directories(synthetic PUBLIC .)
target_link_libraries(synthetic PUBLIC fabtape_check)
target_link_options(synthetic INTERFACE LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=reallocarray,--wrap=aligned_alloc,--wrap=free)

# One program holds all the tests, since linking takes longer than running them.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(synthetic_test ${sources})
target_link_libraries(synthetic_test PRIVATE synthetic)
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  add_test(NAME synthetic/${name} COMMAND synthetic_test ${name})
  set_tests_properties(synthetic/${name} PROPERTIES TIMEOUT 180)
endforeach()
