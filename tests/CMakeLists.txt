set(FABTAPE_TEST_LIBFABRIC2 "" CACHE PATH "A folder with libfabric.so.1 of version 2.x")

# The tests know the frames of these programs.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)

add_library(world STATIC programs/world.c)
target_link_libraries(world PUBLIC PkgConfig::FABRIC Threads::Threads)
foreach(program buried contexts crashes doorbell endings hangs hardships marathon messages misuse one_sided provider_bugs
        remote_memory setups sweep traffic)
  add_executable(${program} programs/${program}.c)
  target_link_libraries(${program} PRIVATE world)
endforeach()
foreach(program own_faults shared_regions shifting_memory small_stack stacks)
  add_executable(${program} programs/${program}.c)
  target_link_libraries(${program} PRIVATE world m ${CMAKE_DL_LIBS})
endforeach()
target_compile_options(stacks PRIVATE -fno-optimize-sibling-calls)
add_library(relay MODULE programs/relay.c)
add_executable(print_stacks interpose/print_stacks.c)
target_link_libraries(print_stacks PRIVATE fabtape_tapeset)
add_library(region_cache MODULE programs/region_cache.c)
target_include_directories(region_cache SYSTEM PRIVATE ${FABRIC_INCLUDE_DIRS})
# The shell's own tools load it too.
target_compile_options(region_cache PRIVATE -fno-sanitize=all)
target_link_options(region_cache PRIVATE -fno-sanitize=all)
# Without optimisation the headers' inline functions are real ones, which call sites must see past.
target_compile_options(traffic PRIVATE -O0)

if(NOT FABTAPE_SANITIZE)
  enable_language(CXX)
  add_library(soliloquy STATIC programs/soliloquy.c)
  target_include_directories(soliloquy SYSTEM PUBLIC ${FABRIC_INCLUDE_DIRS})
  add_library(plugin MODULE programs/plugin.c)
  add_library(old_version MODULE programs/old_version.c)
  add_library(big_disk MODULE programs/big_disk.c)
  add_executable(throws programs/throws.cc)
  add_executable(sudden_death interpose/sudden_death.c)
  foreach(program plugin old_version throws sudden_death)
    target_link_libraries(${program} PRIVATE soliloquy PkgConfig::FABRIC)
  endforeach()
  target_link_libraries(sudden_death PRIVATE fabtape_check fabtape_options fabtape_supervise)

  add_executable(loader programs/loader.c)
  target_link_libraries(loader PRIVATE soliloquy ${CMAKE_DL_LIBS})
  target_compile_definitions(loader PRIVATE PLUGIN="$<TARGET_FILE:plugin>")

  # The packages of its providers' libraries may have no files to link with, so those are named in full.
  find_library(FABRIC_ARCHIVE libfabric.a HINTS ${FABRIC_LIBRARY_DIRS})
  if(FABRIC_ARCHIVE)
    string(REPLACE .a .so shared ${FABRIC_ARCHIVE})
    execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${shared} OUTPUT_VARIABLE headers)
    string(REGEX MATCHALL "NEEDED +lib[^\n]+" needed "${headers}")
    list(TRANSFORM needed REPLACE "NEEDED +" "-l:")
    add_executable(embedded programs/plugin.c)
    target_link_libraries(embedded PRIVATE soliloquy ${FABRIC_ARCHIVE} ${needed})
  endif()
endif()

add_executable(misses programs/misses.c)
target_link_libraries(misses PRIVATE world)
add_library(mishap MODULE programs/mishap.c)
target_link_libraries(mishap PRIVATE ${CMAKE_DL_LIBS})
add_executable(unusual programs/unusual.c)
target_link_libraries(unusual PRIVATE world)
add_executable(flood programs/flood.c)
target_link_libraries(flood PRIVATE world)
add_executable(listener programs/listener.c)
# With frame pointers, a sleeping thread must be stopped for its stack.
add_executable(idler programs/idler.c)
target_link_libraries(idler PRIVATE world)
target_compile_options(idler PRIVATE -O0)

pkg_check_modules(MLX5 REQUIRED IMPORTED_TARGET libmlx5)
foreach(program verbs_failing verbs_healthy)
  add_executable(${program} programs/${program}.c programs/duet.c)
  target_link_libraries(${program} PRIVATE PkgConfig::VERBS PkgConfig::MLX5)
endforeach()

add_executable(connections programs/connections.c)
target_link_libraries(connections PRIVATE PkgConfig::FABRIC)
add_executable(cm_connections programs/cm_connections.c)
target_link_libraries(cm_connections PRIVATE PkgConfig::RDMACM PkgConfig::VERBS)

pkg_check_modules(OPEN_MPI IMPORTED_TARGET ompi-c)
if(OPEN_MPI_FOUND)
  add_executable(mpi_mix programs/mpi_mix.c)
  target_link_libraries(mpi_mix PRIVATE PkgConfig::OPEN_MPI)
endif()

foreach(unit coding runtimes sums)
  add_executable(${unit}_test format/${unit}_test.c)
  target_link_libraries(${unit}_test PRIVATE fabtape_check)
  add_test(NAME format/${unit} COMMAND ${unit}_test)
endforeach()

add_executable(held_signals_test interpose/held_signals_test.c)
target_link_libraries(held_signals_test PRIVATE fabtape_supervise)
add_test(NAME interpose/held_signals COMMAND held_signals_test)

add_subdirectory(rules)
add_subdirectory(symbols)
add_subdirectory(synthetic)

# Without a sanitizer they would see little.
if(FABTAPE_SANITIZE)
  add_subdirectory(fuzz)
endif()

foreach(tool damage forge shift_clock to_infiniband)
  add_executable(${tool} format/${tool}.c)
  target_link_libraries(${tool} PRIVATE fabtape_tapeset)
endforeach()

add_executable(add_facts excerpt/add_facts.c)
target_link_libraries(add_facts PRIVATE fabtape_tapeset)
add_executable(names programs/names.c)
target_link_libraries(names PRIVATE PkgConfig::FABRIC)

# Each function test_NAME in a script is a test. With _on_both at its end it runs on each libfabric.
# With _optimised it is too slow for a sanitizer, or does what those forbid.
function(add_script_test script name label library)
  add_test(NAME ${label} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run_case.sh ${PROJECT_BINARY_DIR}
                                 ${CMAKE_CURRENT_SOURCE_DIR}/${script} test_${name} ${library}
                                 "${FABTAPE_TEST_LIBFABRIC2}")
  set_tests_properties(${label} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 400)
endfunction()

file(GLOB scripts RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS */*.sh)
foreach(script IN LISTS scripts)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${script})
  file(STRINGS ${script} lines REGEX "^test_[a-z0-9_]+\\(\\)")
  string(REGEX REPLACE "\\.sh$" "" group ${script})
  # A boot is slow, so all tests of such a script share one. A guest that must share its CPUs is far slower.
  if(group MATCHES "^verbs/")
    add_test(NAME ${group} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run_guest.sh ${PROJECT_BINARY_DIR}
                                   ${CMAKE_CURRENT_SOURCE_DIR}/${script})
    set_tests_properties(${group} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600 PROCESSORS 2)
    continue()
  endif()
  foreach(line IN LISTS lines)
    string(REGEX REPLACE "^test_([a-z0-9_]+).*" "\\1" name ${line})
    if(FABTAPE_SANITIZE AND name MATCHES "_optimised")
      continue()
    endif()
    string(REGEX REPLACE "_on_both$" "" label ${group}/${name})
    add_script_test(${script} ${name} ${label} system)
    if(name MATCHES "_on_both$")
      add_script_test(${script} ${name} ${label}@2 second)
    endif()
  endforeach()
endforeach()
