cmake_minimum_required(VERSION 3.25)
project(dpsinter VERSION 0.1.0 LANGUAGES C CXX)

option(DPSINTER_TESTS "Build the tests" ON)
option(DPSINTER_BENCHMARKS "Build the kernel benchmarks" OFF)
option(DPSINTER_FUZZ "Link the fuzz targets with libFuzzer (needs Clang)" OFF)
option(DPSINTER_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)
option(DPSINTER_WERROR "Treat compiler warnings as errors" OFF)
option(DPSINTER_CUDA "Build the CUDA module, if the toolkit is found" ON)
option(DPSINTER_PYTHON "Build the Python module, and the plugin for the LAMMPS that Python has" OFF)

if(SKBUILD)
  set(CMAKE_INSTALL_LIBDIR dpsinter/lib)
  # As `make` does. If it cannot install what is missing, it lists that, and the libraries may still
  # be found elsewhere.
  execute_process(COMMAND ${CMAKE_COMMAND} -E env SETUP_WITHOUT_SUDO=1
                          bash ${PROJECT_SOURCE_DIR}/scripts/setup.sh)
endif()
include(GNUInstallDirs)
include(cmake/Options.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Layers.cmake)

# In order of dependency: a folder includes only those above it.
set(DPSINTER_LIBRARY_LAYERS core model tables systems formats engine program measure train compress tune capi)
foreach(layer IN LISTS DPSINTER_LIBRARY_LAYERS ITEMS ipi plugin cli)
  add_subdirectory(src/${layer})
endforeach()
add_subdirectory(deepmd_c)
add_subdirectory(lammps)
if(DPSINTER_PYTHON)
  add_subdirectory(python)
endif()
include(cmake/Install.cmake)

# Optimising instrumented code takes minutes, so only the numerical work gets it.
if(DPSINTER_SANITIZE)
  foreach(layer model tables engine)
    target_compile_options(dpsinter_${layer} PRIVATE -O1)
  endforeach()
  set_source_files_properties(src/systems/neighbor_grid.cpp
    TARGET_DIRECTORY dpsinter_systems PROPERTIES COMPILE_OPTIONS -O1)
endif()
if(DPSINTER_FUZZ)
  foreach(layer core systems formats)
    target_compile_options(dpsinter_${layer} PRIVATE -fsanitize=fuzzer-no-link)
  endforeach()
endif()

if(DPSINTER_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench/gpu)
endif()
if(DPSINTER_BENCHMARKS)
  add_subdirectory(bench)
endif()
