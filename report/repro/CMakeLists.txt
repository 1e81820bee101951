file(GLOB sources CONFIGURE_DEPENDS *.c */*.c)
add_library(fabtape_repro STATIC ${sources})
target_link_libraries(fabtape_repro PUBLIC fabtape_excerpt fabtape_replay)

# Each embedded.c makes a string of the template in its folder.
file(GLOB_RECURSE templates *.c.in)
file(GLOB_RECURSE embedders embedded.c)
set_source_files_properties(
  ${embedders} PROPERTIES OBJECT_DEPENDS "${templates}" COMPILE_OPTIONS -fno-lto
                          COMPILE_DEFINITIONS TEMPLATES="${CMAKE_CURRENT_SOURCE_DIR}")
