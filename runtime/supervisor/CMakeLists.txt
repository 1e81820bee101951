add_library(fabtape_supervise STATIC held_signals.c spool.c ask_again.c no_tape.c owned.c process.c relay.c salvage.c
                                     sentinel.c supervisor.c monitor.c heartbeat.c watcher.c)
target_link_libraries(fabtape_supervise PUBLIC fabtape_format fabtape_options)

add_private_program(signal-sentinel sentinel_main.c process.c)
target_link_libraries(signal-sentinel PRIVATE fabtape_base)
