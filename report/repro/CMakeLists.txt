add_library(fabtape_repro STATIC listing.c ofi.c repro.c schedule.c steps.c templates.c verbs.c)
target_link_libraries(fabtape_repro PUBLIC fabtape_excerpt fabtape_replay)

file(GLOB templates templates/*)
set_source_files_properties(
  templates.c PROPERTIES OBJECT_DEPENDS "${templates}" COMPILE_OPTIONS -fno-lto
                         COMPILE_DEFINITIONS TEMPLATES="${CMAKE_CURRENT_SOURCE_DIR}/templates")
