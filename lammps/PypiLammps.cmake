# Sets lammps_headers to those of the LAMMPS that Python has, and puts in lammps_pair_folders a
# folder with pair.h for each layout of LAMMPS's Pair class that is to be served.
find_package(Python REQUIRED COMPONENTS Interpreter)
execute_process(
  COMMAND ${Python_EXECUTABLE} -c "from importlib.metadata import files
print(*[f.locate().resolve().parent for f in files('lammps') if f.name == 'pair.h'][:1])"
  OUTPUT_VARIABLE lammps_headers OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT lammps_headers)
  message(FATAL_ERROR "The plugin needs LAMMPS's headers: run ${Python_EXECUTABLE} -m pip install lammps")
endif()

# PyPI has both update 2, which DeePMD-kit pins, and update 4. Their headers differ only in where
# Pair has one member, so one package can serve both.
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
set(lammps_pair_folders ${lammps_headers} ${CMAKE_CURRENT_BINARY_DIR}/other-update)
