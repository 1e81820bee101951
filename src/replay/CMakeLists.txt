add_library(
  fabtape_replay STATIC
  board.c
  crew.c
  inquest.c
  layout.c
  plan_file.c
  planner.c
  platform.c
  replay.c
  shrink.c
  tuning.c
  cluster/follower.c
  cluster/leader.c
  cluster/link.c
  cluster/meeting.c
  cluster/mirror.c)
target_link_libraries(fabtape_replay PUBLIC fabtape_excerpt fabtape_options)

add_library(fabtape_worker OBJECT board.c worker/inspect.c worker/main.c worker/pacing.c
                                  worker/payloads.c worker/peers.c worker/script.c)
target_link_libraries(fabtape_worker PUBLIC fabtape_format Threads::Threads)

# These are the only parts of fabtape that load libfabric or libibverbs.
function(add_part name folder)
  list(TRANSFORM ARGN PREPEND ${folder}/)
  add_executable(${name} ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                           ${PROJECT_BINARY_DIR}/${FABTAPE_PRIVATE_DIR})
  install(TARGETS ${name} RUNTIME DESTINATION ${FABTAPE_PRIVATE_DIR})
endfunction()

add_part(fabtape-ask-ofi ofi ask.c)
target_link_libraries(fabtape-ask-ofi PRIVATE fabtape_format fabtape_api_ofi PkgConfig::FABRIC)

add_part(fabtape-replay-ofi ofi addresses.c buffers.c compose.c connections.c control.c
         objects.c play.c posts.c providers.c queues.c regions.c)
target_link_libraries(fabtape-replay-ofi PRIVATE fabtape_worker fabtape_api_ofi PkgConfig::FABRIC)

add_part(fabtape-replay-verbs verbs buffers.c devices.c objects.c pairs.c posts.c queues.c)
target_link_libraries(fabtape-replay-verbs PRIVATE fabtape_worker PkgConfig::VERBS)
