add_library(
  fabtape_replay STATIC
  board.c
  budget.c
  crew.c
  layout.c
  plan_file.c
  planner.c
  platform.c
  replay.c
  tuning.c
  cluster/follower.c
  cluster/leader.c
  cluster/link.c
  cluster/meeting.c
  cluster/mirror.c)
target_link_libraries(fabtape_replay PUBLIC fabtape_check fabtape_options fabtape_supervise)

add_library(fabtape_worker OBJECT board.c worker/inspect.c worker/main.c worker/pacing.c
                                  worker/payloads.c worker/peers.c worker/script.c)
target_link_libraries(fabtape_worker PUBLIC fabtape_format Threads::Threads)

# These are the only parts of fabtape that load libfabric or libibverbs.
if(FABTAPE_LIBFABRIC)
  add_private_program(fabtape-ask-ofi ofi/ask.c)
  target_link_libraries(fabtape-ask-ofi PRIVATE fabtape_supervise fabtape_api_ofi PkgConfig::FABRIC)

  file(GLOB sources CONFIGURE_DEPENDS ofi/*.c)
  list(FILTER sources EXCLUDE REGEX /ask.c$)
  add_private_program(fabtape-replay-ofi ${sources})
  target_link_libraries(fabtape-replay-ofi PRIVATE fabtape_worker fabtape_api_ofi PkgConfig::FABRIC)
endif()

if(FABTAPE_VERBS)
  file(GLOB sources CONFIGURE_DEPENDS verbs/*.c)
  add_private_program(fabtape-replay-verbs ${sources})
  target_link_libraries(fabtape-replay-verbs PRIVATE fabtape_worker PkgConfig::VERBS)
endif()
