dpsinter_layer(plugin
  SOURCES builder.cpp build_folder.cpp frame_check.cpp headers.cpp lammps_build.cpp sources.cpp
  USES core model systems formats engine)
