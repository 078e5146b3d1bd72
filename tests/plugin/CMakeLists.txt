# The plugin itself is built for real releases of LAMMPS, in tests/interfaces.
dpsinter_fuzzer(lammps_help SOURCE ../fuzz/lammps_help.cpp
  SEEDS ${CMAKE_CURRENT_SOURCE_DIR}/help.txt LIBRARIES dpsinter_plugin)
