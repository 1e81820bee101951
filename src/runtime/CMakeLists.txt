add_library(fabtape_options STATIC launch.c options.c)
target_link_libraries(fabtape_options PUBLIC fabtape_base)

add_library(fabtape_runtime OBJECT call.c chores.c clock.c facts.c fold.c lineup.c look.c memento.c module.c payload.c
                                   pending.c poll.c readable.c recorder.c regions.c rotation.c sanitizers.c
                                   site.c space.c stack.c system.c thread.c)
# The linker looks for a function of this file only after link-time optimisation.
set_source_files_properties(stack.c PROPERTIES COMPILE_OPTIONS -fno-lto)
target_link_libraries(fabtape_runtime PUBLIC fabtape_coding fabtape_options fabtape_base
                                             Threads::Threads ${CMAKE_DL_LIBS})
