add_library(fabtape_excerpt STATIC alias.c choice.c cut.c facts.c survey.c warp.c)
target_link_libraries(fabtape_excerpt PUBLIC fabtape_check)
