add_private_program(fabtape-ask-ofi ask.c)
target_link_libraries(fabtape-ask-ofi PRIVATE fabtape_supervise fabtape_api_ofi PkgConfig::FABRIC)

file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/(api|ask).c$")
add_private_program(fabtape-replay-ofi ${sources})
target_link_libraries(fabtape-replay-ofi PRIVATE fabtape_worker fabtape_api_ofi PkgConfig::FABRIC)
