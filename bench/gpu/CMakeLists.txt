add_executable(bench_card card.cpp)
target_link_libraries(bench_card PRIVATE dpsinter_engine)
target_compile_options(bench_card PRIVATE -O0)
