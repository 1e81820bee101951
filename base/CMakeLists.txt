add_library(fabtape_base STATIC file.c index.c interrupt.c map.c memory.c message.c program.c progress.c room.c
                                spool.c text.c)
