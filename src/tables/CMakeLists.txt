dpsinter_layer(tables
  SOURCES chebyshev.cpp dpa4c_table.cpp fit.cpp pair_table.cpp
  USES core model
  LIBRARIES Eigen3::Eigen)
