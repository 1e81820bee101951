add_library(fabtape_fault STATIC fault/fault.c)
target_link_libraries(fabtape_fault PUBLIC fabtape_format)

add_library(
  fabtape_shim MODULE
  exits.c
  faults.c
  hooks.c
  next.c
  ofi/atomics.c
  ofi/av.c
  ofi/call.c
  ofi/cm.c
  ofi/cntr.c
  ofi/collectives.c
  ofi/completion.c
  ofi/cq.c
  ofi/domain.c
  ofi/endpoint.c
  ofi/entry.c
  ofi/eq.c
  ofi/fabric.c
  ofi/fid.c
  ofi/guard.c
  ofi/messages.c
  ofi/misbehave.c
  ofi/mr.c
  ofi/poll.c
  ofi/rma.c
  ofi/shadow.c
  ofi/transfer.c
  verbs/builders.c
  verbs/completions.c
  verbs/devices.c
  verbs/direct.c
  verbs/dossier.c
  verbs/memory.c
  verbs/misbehave.c
  verbs/pairs.c
  verbs/posts.c
  verbs/queues.c
  verbs/requests.c
  verbs/setup.c)
target_link_libraries(fabtape_shim PRIVATE fabtape_runtime fabtape_api_ofi fabtape_fault)
target_include_directories(fabtape_shim SYSTEM PRIVATE ${VERBS_INCLUDE_DIRS})
target_link_options(
  fabtape_shim PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  LINKER:--exclude-libs,ALL LINKER:-Bsymbolic-functions LINKER:-z,now LINKER:-z,nodelete)
set_target_properties(
  fabtape_shim PROPERTIES OUTPUT_NAME fabtape
                          LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${FABTAPE_PRIVATE_DIR})
install(TARGETS fabtape_shim LIBRARY DESTINATION ${FABTAPE_PRIVATE_DIR})
# Link-time optimisation would part a function from the assembly that gives it its version.
set_source_files_properties(
  ofi/entry.c verbs/devices.c verbs/direct.c verbs/memory.c verbs/pairs.c verbs/queues.c
  PROPERTIES COMPILE_OPTIONS -fno-lto)
