add_library(fabtape_options STATIC launch.c options.c)
target_link_libraries(fabtape_options PUBLIC fabtape_base)

add_library(fabtape_runtime OBJECT aside.c biased_lock.c call.c periodic.c clock.c device_memory.c ending.c facts.c fold.c pending_queue.c loaded.c look.c checkpoint.c module.c payload.c
                                   pending_table.c poll.c progress.c readable.c recheck.c recorder.c regions.c resident.c rotation.c
                                   sanitizers.c signals.c site.c space.c stack.c system.c thread.c frame_rule.c
                                   known_modules.c own_stack.c stack_tree.c exposure.c snapshot.c follow_up.c)
# The linker looks for a function of these files only after link-time optimisation.
set_source_files_properties(frame_rule.c stack.c PROPERTIES COMPILE_OPTIONS -fno-lto)
# Link-time optimisation would part a function in assembly from its caller.
set_source_files_properties(aside.c PROPERTIES COMPILE_OPTIONS -fno-lto)
# The relay must end in a jump, and a sanitizer sets its handlers before it is ready itself.
set_source_files_properties(
  signals.c PROPERTIES COMPILE_OPTIONS "-O2;-foptimize-sibling-calls;-fno-lto;-fno-sanitize=all")
target_link_libraries(fabtape_runtime PUBLIC fabtape_coding fabtape_options fabtape_base
                                             Threads::Threads ${CMAKE_DL_LIBS})

add_subdirectory(supervisor)
if(FABTAPE_UNWIND)
  add_subdirectory(watcher)
endif()
