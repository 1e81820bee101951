add_library(fabtape_excerpt STATIC alias.c alias_address.c alias_text.c choice.c cut.c aliased_check.c facts.c
                                   survey.c time_map.c)
target_link_libraries(fabtape_excerpt PUBLIC fabtape_check)
