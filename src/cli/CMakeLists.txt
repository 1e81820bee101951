add_executable(fabtape arguments.c bandwidth.c bundle.c check.c diff.c dump.c export.c main.c output.c
                       record.c replay.c repro.c screen.c shrink.c stat.c summary.c view.c)
target_compile_definitions(fabtape PRIVATE FABTAPE_PRIVATE_DIR="${FABTAPE_PRIVATE_DIR}")
target_link_libraries(fabtape PRIVATE fabtape_repro fabtape_replay fabtape_fault fabtape_options PkgConfig::JANSSON)
set_target_properties(fabtape PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS fabtape RUNTIME DESTINATION bin)
