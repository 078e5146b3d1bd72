# The LAMMPS plugin. Every installation carries its sources, from which `dpsinter build-plugin`
# builds it for any LAMMPS. The Python package also has it ready-built for the LAMMPS on PyPI.
set(parts
  committee.cpp deviation.cpp electrons.cpp exclusions.cpp failure.cpp member.cpp parameters.cpp
  settings.cpp table_file.cpp tuning.cpp atom_reader.cpp dplr_fix.cpp dplr_settings.cpp
  tensor_compute.cpp value_model.cpp wannier_sites.cpp)

set(carried ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/dpsinter/source)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp *.h *.map)
file(REMOVE_RECURSE ${carried})
foreach(source IN LISTS sources)
  configure_file(${source} ${carried}/${source} COPYONLY)
endforeach()
configure_file(../include/dpsinter/dpsinter.h ${carried}/dpsinter/dpsinter.h COPYONLY)
configure_file(../examples/copper/model.pb ${carried}/copper.pb COPYONLY)
install(DIRECTORY ${carried} DESTINATION ${CMAKE_INSTALL_LIBDIR}/dpsinter)
if(NOT DPSINTER_PYTHON)
  return()
endif()

include(PypiLammps.cmake)

# Neither LAMMPS nor MPI is linked: the process that loads the plugin has them.
add_library(dpsinter_lammps_host INTERFACE)
target_compile_definitions(dpsinter_lammps_host INTERFACE LAMMPS_SMALLBIG DPSINTER_MPICH
  DPSINTER_LAMMPS_VERSION="22 Jul 2025" DPSINTER_LAMMPS_RELEASE=20250722)
target_include_directories(dpsinter_lammps_host SYSTEM INTERFACE ${lammps_headers} mpi)

function(add_plugin_file name)
  add_library(${name} MODULE ${ARGN})
  set_target_properties(${name} PROPERTIES PREFIX "" INSTALL_RPATH "$ORIGIN/.."
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(${name} PRIVATE dpsinter_lammps_host ${CMAKE_DL_LIBS})
  target_link_options(${name} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  install(TARGETS ${name} DESTINATION ${CMAKE_INSTALL_LIBDIR}/dpsinter)
endfunction()

add_library(dpsinter_lammps_parts OBJECT ${parts})
target_link_libraries(dpsinter_lammps_parts PUBLIC dpsinter::dpsinter dpsinter_lammps_host)

set(modules 0)
foreach(pair_folder IN LISTS lammps_pair_folders)
  add_plugin_file(dpsinter_pair_${modules} module.cpp pair_style.cpp)
  target_include_directories(dpsinter_pair_${modules} SYSTEM PRIVATE ${pair_folder})
  target_link_libraries(dpsinter_pair_${modules} PRIVATE dpsinter_lammps_parts)
  math(EXPR modules "${modules} + 1")
endforeach()

add_plugin_file(dpsinterplugin loader/plugin.cpp)
target_compile_definitions(dpsinterplugin PRIVATE DPSINTER_LAMMPS_MODULES=${modules})

# Only `dpsinter build-plugin` builds the probe. This target shows it to the linter.
add_library(dpsinter_lammps_probe OBJECT EXCLUDE_FROM_ALL loader/probe.cpp)
