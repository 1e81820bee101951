add_library(fabtape_supervise STATIC courier.c inquest.c no_tape.c owned.c salvage.c witness.c)
target_link_libraries(fabtape_supervise PUBLIC fabtape_format)
