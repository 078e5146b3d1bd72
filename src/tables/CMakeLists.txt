dpsinter_layer(tables
  SOURCES fit.cpp radial_table.cpp
  USES core model
  LIBRARIES Eigen3::Eigen)
