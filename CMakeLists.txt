cmake_minimum_required(VERSION 3.18)
project(fabtape VERSION 0.1.0 LANGUAGES C)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(ARCHIVE REQUIRED IMPORTED_TARGET libarchive)
pkg_check_modules(DW REQUIRED IMPORTED_TARGET libdw)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(LZ4 REQUIRED liblz4)
pkg_check_modules(XXHASH REQUIRED libxxhash>=0.8)
pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET zlib)
# The archive comes first, so that the recorder needs no liblz4 on a compute node.
find_library(LZ4_ARCHIVE NAMES liblz4.a lz4 HINTS ${LZ4_LIBRARY_DIRS} REQUIRED)
pkg_check_modules(FABRIC IMPORTED_TARGET libfabric>=1.17)
pkg_check_modules(VERBS IMPORTED_TARGET libibverbs>=1.14.44)
pkg_check_modules(RDMACM IMPORTED_TARGET librdmacm>=1.3.44)
pkg_check_modules(UNWIND libunwind-ptrace)

option(FABTAPE_LIBFABRIC "Record and replay libfabric" ${FABRIC_FOUND})
option(FABTAPE_VERBS "Record and replay verbs" ${VERBS_FOUND})
option(FABTAPE_RDMACM "Record librdmacm along with verbs" ${RDMACM_FOUND})
option(FABTAPE_UNWIND "Take stacks from outside, for record --hang-after" ${UNWIND_FOUND})
option(FABTAPE_VIEWER "Install the viewer" ON)
option(BUILD_TESTING "Build the tests and the benchmarks, which need all five" ON)
option(FABTAPE_WERROR "Treat warnings as errors" OFF)
option(FABTAPE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(FABTAPE_SANITIZE_THREADS "Build with ThreadSanitizer" OFF)
option(FABTAPE_FUZZ "Build the fuzzers with libFuzzer; needs clang" OFF)

if((FABTAPE_LIBFABRIC AND NOT FABRIC_FOUND) OR (FABTAPE_VERBS AND NOT VERBS_FOUND) OR
   (FABTAPE_RDMACM AND NOT RDMACM_FOUND))
  message(FATAL_ERROR "fabtape needs the headers of libfabric 1.17 and of rdma-core 44, or later ones")
endif()
message(STATUS "libfabric: ${FABTAPE_LIBFABRIC}, verbs: ${FABTAPE_VERBS}, librdmacm: ${FABTAPE_RDMACM}, "
               "libunwind: ${FABTAPE_UNWIND}, viewer: ${FABTAPE_VIEWER}")

# The build tree has the layout of an installation, so fabtape finds its parts in either.
set(FABTAPE_PRIVATE_DIR lib/fabtape)

function(add_private_program name)
  add_executable(${name} ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                           ${PROJECT_BINARY_DIR}/${FABTAPE_PRIVATE_DIR})
  install(TARGETS ${name} RUNTIME DESTINATION ${FABTAPE_PRIVATE_DIR})
endfunction()

include(cmake/compiler.cmake)

foreach(folder base format runtime interpose check replay report selftest cli)
  add_subdirectory(${folder})
endforeach()
if(FABTAPE_VIEWER)
  add_subdirectory(viewer)
endif()

if(FABTAPE_FUZZ)
  add_subdirectory(tests/fuzz)
elseif(BUILD_TESTING AND FABTAPE_LIBFABRIC AND FABTAPE_VERBS AND FABTAPE_RDMACM AND FABTAPE_VIEWER AND
       FABTAPE_UNWIND AND NOT CMAKE_CROSSCOMPILING)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()

install(FILES README.md CHANGELOG.md LICENSE DESTINATION share/doc/fabtape)
install(DIRECTORY docs DESTINATION share/doc/fabtape)

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME fabtape-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_PACKAGE_FILE_NAME fabtape-${PROJECT_VERSION})
set(CPACK_SOURCE_IGNORE_FILES "/[.]git/" "^${PROJECT_SOURCE_DIR}/build[^/]*/" "/__pycache__/")
include(CPack)
