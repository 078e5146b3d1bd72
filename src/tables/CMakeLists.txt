dpsinter_layer(tables
  SOURCES fit.cpp pair_table.cpp
  USES core model
  LIBRARIES Eigen3::Eigen)
