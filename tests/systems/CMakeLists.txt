dpsinter_test(systems
  SOURCES bad_input_test.cpp edges_test.cpp formats_test.cpp labels_test.cpp lammps_test.cpp
          neighbors_test.cpp parts_test.cpp
  LIBRARIES dpsinter_systems hwy::hwy rapidcheck)

function(system_fuzzer name)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/tests/fixtures/systems/ OUTPUT_VARIABLE seeds)
  dpsinter_fuzzer(${name} SOURCE ../fuzz/${name}.cpp SEEDS ${seeds} LIBRARIES dpsinter_systems)
endfunction()

system_fuzzer(lammps_data lammps.lmp general.lmp full.lmp)
system_fuzzer(lammps_dump scaled.dump named.dump general.dump)
system_fuzzer(lmdb_record lmdb-records/frame lmdb-records/metadata)
system_fuzzer(npy arrays/f2.npy arrays/f4-big.npy arrays/f8-fortran.npy)
system_fuzzer(poscar selective.poscar vasp4.poscar)
system_fuzzer(raw raw/box.raw raw/type_map.raw)
system_fuzzer(structure_file dpdata.lmp dpdata.poscar plain.xyz)
system_fuzzer(xdatcar ase.xdatcar)
system_fuzzer(xyz ase.xyz slab.xyz units.xyz)
