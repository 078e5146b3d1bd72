cmake_minimum_required(VERSION 3.25)
project(dpsinter VERSION 0.1.0 LANGUAGES C CXX)

option(DPSINTER_TESTS "Build the tests" ON)
option(DPSINTER_BENCHMARKS "Build the kernel benchmarks" OFF)
option(DPSINTER_FUZZ "Link the fuzz targets with libFuzzer (needs Clang)" OFF)
option(DPSINTER_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)
option(DPSINTER_WERROR "Treat compiler warnings as errors" OFF)

include(cmake/Options.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Layers.cmake)

# In order of dependency: a folder includes only those above it.
foreach(layer core model tables systems formats engine measure compress cli)
  add_subdirectory(src/${layer})
endforeach()

if(DPSINTER_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(DPSINTER_BENCHMARKS)
  add_subdirectory(bench)
endif()
