cmake_minimum_required(VERSION 3.18)
project(fabtape VERSION 0.1.0 LANGUAGES C)

option(BUILD_TESTING "Build the tests" ON)
option(FABTAPE_WERROR "Treat warnings as errors" OFF)
option(FABTAPE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE FABTAPE_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wmissing-prototypes)
# Sentences are cut to fit on purpose, and programs still make the calls that libfabric 2 deprecates.
add_compile_options($<$<C_COMPILER_ID:GNU>:-Wno-format-truncation> -Wno-deprecated-declarations)
if(FABTAPE_WERROR)
  add_compile_options(-Werror)
endif()
if(FABTAPE_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()
include_directories(src)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(FABRIC REQUIRED IMPORTED_TARGET libfabric>=1.17)
pkg_check_modules(VERBS REQUIRED IMPORTED_TARGET libibverbs)
pkg_check_modules(DW REQUIRED IMPORTED_TARGET libdw)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(LZ4 REQUIRED liblz4)
pkg_check_modules(XXHASH REQUIRED libxxhash>=0.8)
pkg_check_modules(UNWIND REQUIRED libunwind)
# The archive comes first, so that the shim needs no liblz4 on a compute node.
find_library(LZ4_ARCHIVE NAMES liblz4.a lz4 HINTS ${LZ4_LIBRARY_DIRS} REQUIRED)

# The build tree has the layout of an installation, so fabtape finds its parts in either.
set(FABTAPE_PRIVATE_DIR lib/fabtape)

add_subdirectory(src/base)
add_subdirectory(src/format)
add_subdirectory(src/api)
add_subdirectory(src/runtime)
add_subdirectory(src/interpose)
add_subdirectory(src/check)
add_subdirectory(src/replay)
add_subdirectory(src/cli)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
