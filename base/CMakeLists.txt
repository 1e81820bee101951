find_package(Threads REQUIRED)
add_library(fabtape_base STATIC agenda.c depot.c file.c index.c interrupt.c map.c memory.c message.c program.c
                                progress.c room.c spool.c team.c text.c)
target_link_libraries(fabtape_base PUBLIC Threads::Threads)
