dpsinter_layer(systems
  SOURCES cell.cpp frame.cpp host_list.cpp neighbor_grid.cpp neighbor_selection.cpp
          neighbor_stat.cpp read_system.cpp site_scan.cpp verlet_list.cpp
          io/deepmd.cpp io/elements.cpp io/fields.cpp io/folder.cpp io/hdf5.cpp io/lammps_data.cpp
          io/npy.cpp io/poscar.cpp io/raw.cpp io/structure_file.cpp io/xyz.cpp io/xyz_info.cpp
  USES core
  LIBRARIES HDF5::HDF5 hwy::hwy)
# It includes itself once for each instruction set. Its distances must round as the other searches' do.
set_source_files_properties(site_scan.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS "-ffp-contract=off;-fno-strict-aliasing;-O2")
