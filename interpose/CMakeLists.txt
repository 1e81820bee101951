add_library(fabtape_fault STATIC fault/fault.c)
target_link_libraries(fabtape_fault PUBLIC fabtape_format)

if(FABTAPE_LIBFABRIC)
  add_subdirectory(api)
endif()
if(NOT FABTAPE_LIBFABRIC AND NOT FABTAPE_VERBS)
  return()
endif()

set(private ${PROJECT_BINARY_DIR}/${FABTAPE_PRIVATE_DIR})
add_library(fabtape_shim MODULE aborts.c dlclose.c dlvsym.c exits.c faults.c hooks.c next.c signals.c)
target_link_libraries(fabtape_shim PRIVATE fabtape_runtime fabtape_fault)
# Pairing the stores of a record in vectors takes more instructions than it saves.
target_compile_options(fabtape_shim PRIVATE -fno-tree-slp-vectorize)
target_link_options(
  fabtape_shim PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  LINKER:--exclude-libs,ALL LINKER:-Bsymbolic-functions LINKER:-z,now LINKER:-z,nodelete
  -static-libgcc LINKER:--wrap=_Unwind_Find_FDE)
set_target_properties(fabtape_shim PROPERTIES OUTPUT_NAME fabtape LIBRARY_OUTPUT_DIRECTORY ${private})
install(TARGETS fabtape_shim LIBRARY DESTINATION ${FABTAPE_PRIVATE_DIR})

# dlvsym must end in a jump, and a sanitizer calls these before it is ready itself.
set_source_files_properties(
  dlvsym.c signals.c PROPERTIES COMPILE_OPTIONS "-O2;-foptimize-sibling-calls;-fno-lto;-fno-sanitize=all")
# Link-time optimisation would part a function from the assembly that gives it its version.
set_source_files_properties(
  ofi/entry.c verbs/devices.c verbs/direct.c verbs/memory.c verbs/pairs.c verbs/queues.c
  PROPERTIES COMPILE_OPTIONS -fno-lto)

if(FABTAPE_LIBFABRIC)
  file(GLOB sources CONFIGURE_DEPENDS ofi/*.c)
  target_sources(fabtape_shim PRIVATE ${sources})
  target_link_libraries(fabtape_shim PRIVATE fabtape_api_ofi)
  # libfabric loads providers from FI_PROVIDER_PATH if that is set. Otherwise it tries a library for
  # each name that it knows, and this one is always built in, so its library's name is free.
  target_link_options(fabtape_shim PRIVATE LINKER:-soname,libhook_noop-fi.so)
  file(MAKE_DIRECTORY ${private})
  file(CREATE_LINK libfabtape.so ${private}/libfabtape-fi.so SYMBOLIC)
  install(FILES ${private}/libfabtape-fi.so DESTINATION ${FABTAPE_PRIVATE_DIR})
endif()

if(FABTAPE_VERBS)
  file(GLOB sources CONFIGURE_DEPENDS verbs/*.c)
  target_sources(fabtape_shim PRIVATE ${sources})
  target_include_directories(fabtape_shim SYSTEM PRIVATE ${VERBS_INCLUDE_DIRS})
endif()

if(FABTAPE_VERBS AND FABTAPE_RDMACM)
  file(GLOB sources CONFIGURE_DEPENDS verbs/cm/*.c)
  target_sources(fabtape_shim PRIVATE ${sources})
  set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS -fno-lto)
  target_include_directories(fabtape_shim SYSTEM PRIVATE ${RDMACM_INCLUDE_DIRS})
endif()
