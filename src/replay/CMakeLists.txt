add_library(
  fabtape_replay STATIC
  board.c
  crew.c
  layout.c
  plan_file.c
  planner.c
  replay.c
  cluster/follower.c
  cluster/leader.c
  cluster/link.c
  cluster/meeting.c
  cluster/mirror.c)
target_link_libraries(fabtape_replay PUBLIC fabtape_check fabtape_options)

# The only part of fabtape that loads libfabric.
add_executable(
  fabtape-replay-ofi
  board.c
  ofi/addresses.c
  ofi/buffers.c
  ofi/compose.c
  ofi/connections.c
  ofi/control.c
  ofi/inspect.c
  ofi/main.c
  ofi/objects.c
  ofi/pacing.c
  ofi/posts.c
  ofi/providers.c
  ofi/queues.c
  ofi/regions.c
  ofi/script.c)
target_link_libraries(fabtape-replay-ofi PRIVATE fabtape_format fabtape_api_ofi PkgConfig::FABRIC
                                                 Threads::Threads)
set_target_properties(fabtape-replay-ofi PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                                    ${PROJECT_BINARY_DIR}/${FABTAPE_PRIVATE_DIR})
install(TARGETS fabtape-replay-ofi RUNTIME DESTINATION ${FABTAPE_PRIVATE_DIR})
