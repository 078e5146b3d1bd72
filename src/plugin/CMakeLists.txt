dpsinter_layer(plugin
  SOURCES builder.cpp frame_check.cpp headers.cpp lammps_build.cpp sources.cpp workshop.cpp
  USES core model systems formats engine)
