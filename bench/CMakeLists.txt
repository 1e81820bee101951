add_executable(bench_calls calls.c)
target_link_libraries(bench_calls PRIVATE PkgConfig::FABRIC Threads::Threads)

add_executable(bench_sums sums.c)
target_link_libraries(bench_sums PRIVATE fabtape_coding)

add_executable(bench_tapes tapes.c)
target_link_libraries(bench_tapes PRIVATE fabtape_format)

add_executable(bench_verbs verbs.c)
target_link_libraries(bench_verbs PRIVATE PkgConfig::VERBS)
