add_subdirectory(excerpt)
add_subdirectory(repro)

add_library(fabtape_shrink STATIC shrink.c)
target_link_libraries(fabtape_shrink PUBLIC fabtape_excerpt fabtape_replay)
