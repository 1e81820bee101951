# Uses libfabric's headers and never the library, so the shim can link it.
add_library(fabtape_api_ofi STATIC ofi/info.c ofi/post.c)
target_include_directories(fabtape_api_ofi SYSTEM PUBLIC ${FABRIC_INCLUDE_DIRS})
target_link_libraries(fabtape_api_ofi PUBLIC fabtape_coding)
