file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX /api.c$)
add_private_program(fabtape-replay-verbs ${sources})
target_link_libraries(fabtape-replay-verbs PRIVATE fabtape_worker PkgConfig::VERBS)
