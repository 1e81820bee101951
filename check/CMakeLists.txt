file(GLOB sources CONFIGURE_DEPENDS *.c */*.c */*/*.c)
add_library(fabtape_check STATIC ${sources})
# The library of C++ has the demangler.
target_link_libraries(fabtape_check PUBLIC fabtape_tapeset PkgConfig::DW PkgConfig::ZLIB stdc++)

# Rules get const pointers, and may not cast that away.
file(GLOB rules CONFIGURE_DEPENDS rules/*.c rules/*/*.c ofi/*.c verbs/*.c)
set_source_files_properties(${rules} PROPERTIES COMPILE_OPTIONS -Werror=cast-qual)
