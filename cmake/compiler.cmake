if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include_directories(${PROJECT_SOURCE_DIR})
add_compile_definitions(_GNU_SOURCE FABTAPE_VERSION="${PROJECT_VERSION}"
                        FABTAPE_PRIVATE_DIR="${FABTAPE_PRIVATE_DIR}")
add_compile_options(-Wall -Wextra -Wshadow $<$<COMPILE_LANGUAGE:C>:-Wmissing-prototypes>)
# Sentences are cut to fit on purpose, and programs still make the calls that libfabric 2 deprecates.
add_compile_options($<$<C_COMPILER_ID:GNU>:-Wno-format-truncation> -Wno-deprecated-declarations)
# Members that an initializer leaves out are meant to be zero.
add_compile_options($<$<C_COMPILER_ID:Clang>:-Wno-missing-field-initializers>)
if(FABTAPE_WERROR)
  add_compile_options(-Werror)
endif()

if(FABTAPE_SANITIZE OR FABTAPE_FUZZ)
  add_compile_definitions(FABTAPE_SANITIZED)
  add_compile_options(-O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
elseif(FABTAPE_SANITIZE_THREADS)
  add_compile_options(-O1 -fsanitize=thread)
  add_link_options(-fsanitize=thread)
elseif(CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_BUILD_TYPE MATCHES Rel)
  # The recorder's hot path crosses files, and gcc would clear each record with a slow `rep stos`.
  include(CheckIPOSupported)
  check_ipo_supported(RESULT CMAKE_INTERPROCEDURAL_OPTIMIZATION)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    # A guest that is shielded from Spectre mispredicts each jump through a table.
    add_compile_options(-mtune=skylake -mstringop-strategy=libcall -fno-jump-tables)
  endif()
endif()
if(FABTAPE_FUZZ)
  # The mutator knows the fields, and tracing every comparison would halve the speed.
  add_compile_options(-fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp)
endif()
