dpsinter_layer(tables
  SOURCES chebyshev.cpp fit.cpp pair_table.cpp
  USES core model
  LIBRARIES Eigen3::Eigen)
