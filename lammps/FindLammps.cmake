# Sets lammps_headers, lammps_version and mpi_headers, and in lammps_pair_folders a folder with
# pair.h for each layout of LAMMPS's Pair class that is to be served.

# The folder of one file of a Python distribution, or nothing.
function(folder_in_python result distribution file)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c "from importlib.metadata import files
print(*[f.locate().resolve().parent for f in files('${distribution}') if f.name == '${file}'][:1])"
    OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  set(${result} ${folder} PARENT_SCOPE)
endfunction()

set(lammps_version "22 Jul 2025")
if(LAMMPS_HEADERS)
  set(lammps_headers ${LAMMPS_HEADERS})
  if(NOT EXISTS ${lammps_headers}/pair.h)
    message(FATAL_ERROR "LAMMPS_HEADERS: ${lammps_headers} has no pair.h; give LAMMPS's src folder")
  endif()
  if(EXISTS ${lammps_headers}/version.h)
    file(READ ${lammps_headers}/version.h text)
    string(REGEX REPLACE ".*#define LAMMPS_VERSION \"([^\"]*)\".*" "\\1" lammps_version "${text}")
  endif()
  if(BUILD_MPI)
    set(MPI_CXX_SKIP_MPICXX ON)
    find_package(MPI REQUIRED COMPONENTS CXX)
    set(mpi_headers ${MPI_CXX_INCLUDE_DIRS})
  else()
    set(mpi_headers ${lammps_headers}/STUBS)
  endif()
else()
  find_package(Python REQUIRED COMPONENTS Interpreter)
  folder_in_python(lammps_headers lammps pair.h)
  folder_in_python(mpi_headers mpich mpi.h)
  if(NOT lammps_headers OR NOT mpi_headers)
    message(FATAL_ERROR "The plugin needs LAMMPS's headers: set LAMMPS_HEADERS, or run "
                        "${Python_EXECUTABLE} -m pip install \"lammps[mpi]\"")
  endif()
endif()
set(lammps_pair_folders ${lammps_headers})

# PyPI has both update 2, which DeePMD-kit pins, and update 4. Their headers differ only in where
# Pair has one member, so one package can serve both.
if(NOT LAMMPS_HEADERS)
  file(READ ${lammps_headers}/pair.h text)
  string(FIND "${text}" "int suffix_flag;" moved)
  string(FIND "${text}" "int ewaldflag;" early)
  string(REPLACE "int suffix_flag;" "" text "${text}")
  if(moved LESS early)
    string(REPLACE "int offset_flag," "int suffix_flag;\n  int offset_flag," text "${text}")
  else()
    string(REPLACE "int ewaldflag;" "int suffix_flag;\n  int ewaldflag;" text "${text}")
  endif()
  file(CONFIGURE OUTPUT other-update/pair.h CONTENT "@text@" @ONLY)
  list(APPEND lammps_pair_folders ${CMAKE_CURRENT_BINARY_DIR}/other-update)
endif()
