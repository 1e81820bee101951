add_library(
  fabtape_replay STATIC
  board.c
  crew.c
  layout.c
  plan_file.c
  planner.c
  platform.c
  replay.c
  cluster/follower.c
  cluster/leader.c
  cluster/link.c
  cluster/meeting.c
  cluster/mirror.c)
target_link_libraries(fabtape_replay PUBLIC fabtape_check fabtape_options)

add_library(fabtape_worker OBJECT board.c worker/inspect.c worker/main.c worker/pacing.c
                                  worker/payloads.c worker/peers.c worker/script.c)
target_link_libraries(fabtape_worker PUBLIC fabtape_format Threads::Threads)

# The workers are the only parts of fabtape that load libfabric or libibverbs.
function(add_worker api)
  list(TRANSFORM ARGN PREPEND ${api}/)
  add_executable(fabtape-replay-${api} ${ARGN})
  target_link_libraries(fabtape-replay-${api} PRIVATE fabtape_worker)
  set_target_properties(fabtape-replay-${api} PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                                         ${PROJECT_BINARY_DIR}/${FABTAPE_PRIVATE_DIR})
  install(TARGETS fabtape-replay-${api} RUNTIME DESTINATION ${FABTAPE_PRIVATE_DIR})
endfunction()

add_worker(ofi addresses.c buffers.c compose.c connections.c control.c objects.c play.c posts.c
           providers.c queues.c regions.c)
target_link_libraries(fabtape-replay-ofi PRIVATE fabtape_api_ofi PkgConfig::FABRIC)

add_worker(verbs buffers.c devices.c objects.c pairs.c posts.c queues.c)
target_link_libraries(fabtape-replay-verbs PRIVATE PkgConfig::VERBS)
