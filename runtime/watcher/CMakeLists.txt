# Archives come first, so that a compute node needs nothing but libc.
set(archives)
foreach(library unwind-ptrace unwind-generic unwind)
  find_library(${library}_ARCHIVE NAMES lib${library}.a ${library} HINTS ${UNWIND_LIBRARY_DIRS} REQUIRED)
  list(APPEND archives ${${library}_ARCHIVE})
endforeach()
# Some builds of libunwind read compressed sections.
foreach(library lzma z)
  find_library(${library}_ARCHIVE NAMES lib${library}.a ${library})
  if(${library}_ARCHIVE)
    list(APPEND archives ${${library}_ARCHIVE})
  endif()
endforeach()

add_private_program(fabtape-watch capture.c family.c images.c journal.c main.c outside_tape.c own_tape.c tracee.c
                    unwind.c ../clock.c ../facts.c ../progress.c ../system.c)
target_include_directories(fabtape-watch SYSTEM PRIVATE ${UNWIND_INCLUDE_DIRS})
target_link_libraries(fabtape-watch PRIVATE fabtape_supervise ${archives})
# The archives need not be position-independent.
target_link_options(fabtape-watch PRIVATE -no-pie)
