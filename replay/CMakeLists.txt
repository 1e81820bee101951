add_library(fabtape_script STATIC script/reader.c)
target_link_libraries(fabtape_script PUBLIC fabtape_format)

# The row of each API is there even without its library, so that any tape has a script.
file(GLOB rows CONFIGURE_DEPENDS */api.c)
add_library(
  fabtape_replay STATIC
  ${rows}
  api.c
  board.c
  budget.c
  platform.c
  replay.c
  tuning.c
  workers.c
  cluster/follower.c
  cluster/leader.c
  cluster/link.c
  cluster/meeting.c
  cluster/mirror.c
  script/contacts.c
  script/ending.c
  script/extents.c
  script/file.c
  script/follow.c
  script/manager.c
  script/senders.c
  script/targets.c
  script/writes.c)
target_link_libraries(fabtape_replay PUBLIC fabtape_script fabtape_check fabtape_options fabtape_supervise)

file(GLOB sources CONFIGURE_DEPENDS worker/*.c)
add_library(fabtape_worker OBJECT board.c ${sources})
target_link_libraries(fabtape_worker PUBLIC fabtape_script Threads::Threads)

# These are the only parts of fabtape that load an API's library.
if(FABTAPE_LIBFABRIC)
  add_subdirectory(ofi)
endif()
if(FABTAPE_VERBS)
  add_subdirectory(verbs)
endif()
