# The LAMMPS plugin. It uses only dpsinter's C API, so it also builds on its own, against an
# installed dpsinter and any LAMMPS: see docs/lammps.md.
cmake_minimum_required(VERSION 3.25)
project(dpsinter_lammps LANGUAGES CXX)

set(LAMMPS_HEADERS "" CACHE PATH "The folder with LAMMPS's pair.h (default: PyPI's LAMMPS)")
set(LAMMPS_SIZES smallbig CACHE STRING "As in the build of LAMMPS: smallbig or bigbig")
option(BUILD_MPI "As in the build of LAMMPS" ON)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  endif()
  set(CMAKE_CXX_STANDARD 20)
  set(CMAKE_POSITION_INDEPENDENT_CODE ON)
  set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
  include(GNUInstallDirs)
  find_package(dpsinter REQUIRED)
endif()
include(FindLammps.cmake)

function(add_plugin_file name)
  add_library(${name} MODULE ${ARGN})
  set_target_properties(${name} PROPERTIES PREFIX "" INSTALL_RPATH "$ORIGIN/.."
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  target_link_libraries(${name} PRIVATE ${CMAKE_DL_LIBS})
  target_link_options(${name} PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/exports.map)
  install(TARGETS ${name} DESTINATION ${CMAKE_INSTALL_LIBDIR}/dpsinter)
endfunction()

# Neither LAMMPS nor MPI is linked: the process that loads the plugin has them.
add_library(dpsinter_lammps_parts OBJECT
  committee.cpp deviation.cpp electrons.cpp exclusions.cpp failure.cpp member.cpp parameters.cpp
  settings.cpp table_file.cpp tuning.cpp atom_reader.cpp dplr_fix.cpp dplr_settings.cpp
  tensor_compute.cpp value_model.cpp wannier_sites.cpp)
string(TOUPPER ${LAMMPS_SIZES} sizes)
target_compile_definitions(dpsinter_lammps_parts PUBLIC LAMMPS_${sizes} MPICH_SKIP_MPICXX OMPI_SKIP_MPICXX)
target_include_directories(dpsinter_lammps_parts SYSTEM PUBLIC ${lammps_headers} ${mpi_headers})
target_link_libraries(dpsinter_lammps_parts PUBLIC dpsinter::dpsinter)

set(modules 0)
foreach(pair_folder IN LISTS lammps_pair_folders)
  add_plugin_file(dpsinter_pair_${modules} module.cpp pair_style.cpp)
  target_include_directories(dpsinter_pair_${modules} SYSTEM PRIVATE ${pair_folder})
  target_link_libraries(dpsinter_pair_${modules} PRIVATE dpsinter_lammps_parts)
  math(EXPR modules "${modules} + 1")
endforeach()

add_plugin_file(dpsinterplugin plugin.cpp)
target_compile_definitions(dpsinterplugin PRIVATE
  DPSINTER_LAMMPS_VERSION="${lammps_version}" DPSINTER_LAMMPS_MODULES=${modules})
