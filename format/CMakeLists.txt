# What a writer needs. It allocates nothing, so the shim can link it.
add_library(fabtape_coding STATIC calls.c chunk.c hash.c layout.c packer.c pattern.c ring.c settings.c sums.c)
target_link_libraries(fabtape_coding PUBLIC ${LZ4_ARCHIVE})
target_include_directories(fabtape_coding SYSTEM PUBLIC ${LZ4_INCLUDE_DIRS} ${XXHASH_INCLUDE_DIRS})

set(hashers portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND hashers avx2 avx512f)
endif()
foreach(hasher IN LISTS hashers)
  add_library(fabtape_hash_${hasher} OBJECT hash_variant.c)
  target_compile_definitions(fabtape_hash_${hasher} PRIVATE HASHER=hasher_${hasher})
  target_include_directories(fabtape_hash_${hasher} SYSTEM PRIVATE ${XXHASH_INCLUDE_DIRS})
  target_compile_options(fabtape_hash_${hasher} PRIVATE -O3 -fno-lto)
  if(NOT hasher STREQUAL portable)
    target_compile_options(fabtape_hash_${hasher} PRIVATE -m${hasher})
  endif()
  target_sources(fabtape_coding PRIVATE $<TARGET_OBJECTS:fabtape_hash_${hasher}>)
endforeach()

add_library(fabtape_format STATIC atomic.c decoder.c details.c envelopes.c names.c request.c runtimes.c stream.c tape.c)
target_link_libraries(fabtape_format PUBLIC fabtape_coding fabtape_base)

# What only the command line needs.
add_library(fabtape_tapeset STATIC archive.c content.c gather.c found_tapes.c search.c tapeset.c writer.c)
target_link_libraries(fabtape_tapeset PUBLIC fabtape_format PkgConfig::ARCHIVE)
