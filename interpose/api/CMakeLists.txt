# Only ask.c calls the library, so the shim can link the rest.
add_library(fabtape_api_ofi STATIC ofi/ask.c ofi/info.c ofi/post.c)
target_include_directories(fabtape_api_ofi SYSTEM PUBLIC ${FABRIC_INCLUDE_DIRS})
target_link_libraries(fabtape_api_ofi PUBLIC fabtape_coding fabtape_base)
