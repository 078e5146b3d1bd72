find_package(benchmark REQUIRED)
find_library(DNNL dnnl REQUIRED)
find_library(OPENBLAS openblas REQUIRED)
find_library(XSMM xsmm REQUIRED)

add_executable(bench_products products.cpp)
target_link_libraries(bench_products PRIVATE
  dpsinter_engine benchmark::benchmark_main ${DNNL} ${XSMM} ${OPENBLAS} ${CMAKE_DL_LIBS})
