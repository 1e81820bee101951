add_library(fabtape_arguments STATIC arguments.c help.c parts.c)
target_link_libraries(fabtape_arguments PUBLIC fabtape_fault)
file(GLOB helps CONFIGURE_DEPENDS help/*.txt)
set_source_files_properties(
  help.c PROPERTIES OBJECT_DEPENDS "${helps}" COMPILE_OPTIONS -fno-lto
                    COMPILE_DEFINITIONS HELP="${CMAKE_CURRENT_SOURCE_DIR}/help")

add_executable(fabtape all_traffic.c main.c record.c recorder_options.c wrap.c)
target_link_libraries(fabtape PRIVATE fabtape_arguments fabtape_options fabtape_supervise)
add_dependencies(fabtape signal-sentinel)
if(FABTAPE_UNWIND)
  add_dependencies(fabtape fabtape-watch)
endif()
set_target_properties(fabtape PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS fabtape RUNTIME DESTINATION bin)

add_private_program(fabtape-tools bandwidth.c bundle.c by_place.c check.c destination.c diff.c dump.c export.c output.c
                    replay.c repro.c screen.c selftest.c selftest_crew.c shrink.c stat.c summary.c tapes.c tools.c view.c)
target_link_libraries(fabtape-tools PRIVATE fabtape_arguments fabtape_repro fabtape_shrink PkgConfig::JANSSON)

install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME fabtape)

set(manuals ${PROJECT_BINARY_DIR}/share/man/man1)
file(MAKE_DIRECTORY ${manuals})
foreach(help IN LISTS helps)
  get_filename_component(name ${help} NAME_WE)
  string(REPLACE fabtape-fabtape fabtape page fabtape-${name})
  add_custom_command(
    OUTPUT ${manuals}/${page}.1
    COMMAND awk -v page=${page} -v version=${PROJECT_VERSION} -f ${CMAKE_CURRENT_SOURCE_DIR}/help/manual.awk
            ${helps} > ${manuals}/${page}.1
    DEPENDS ${helps} help/manual.awk)
  list(APPEND pages ${manuals}/${page}.1)
endforeach()
add_custom_target(fabtape_manuals ALL DEPENDS ${pages})
install(FILES ${pages} DESTINATION share/man/man1)
