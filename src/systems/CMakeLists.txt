dpsinter_layer(systems
  SOURCES cell.cpp frame.cpp host_list.cpp neighbor_grid.cpp neighbor_search.cpp
          neighbor_selection.cpp neighbor_stat.cpp read_system.cpp site_scan.cpp unknown_labels.cpp
          verlet_list.cpp io/ase.cpp io/cut_number.cpp io/deepmd.cpp io/elements.cpp io/fields.cpp
          io/folder.cpp io/hdf5.cpp io/lammps_atoms.cpp io/lammps_data.cpp io/lammps_dump.cpp
          io/lammps_styles.cpp io/lmdb.cpp io/lmdb_records.cpp io/npy.cpp io/poscar.cpp
          io/python_process.cpp io/raw.cpp io/stored_deepmd.cpp
          io/structure_file.cpp io/text_lines.cpp io/units.cpp io/vasp.cpp io/xdatcar.cpp io/xyz.cpp
          io/xyz_info.cpp io/xyz_pairs.cpp io/xyz_units.cpp
  USES core
  LIBRARIES HDF5::HDF5 hwy::hwy lmdb msgpack_headers)
# It includes itself once for each instruction set. Its distances must round as the other searches' do.
set_source_files_properties(site_scan.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS "-ffp-contract=off;-fno-strict-aliasing;-O2")

# The program holds the script that it runs in Python, as a string literal.
file(READ io/ase_frames.py ase_script)
file(CONFIGURE OUTPUT generated/ase_frames.inc CONTENT "R\"script(@ase_script@)script\"\n" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS io/ase_frames.py)
target_include_directories(dpsinter_systems PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
