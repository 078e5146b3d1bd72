dpsinter_layer(systems
  SOURCES cell.cpp frame.cpp neighbor_grid.cpp neighbor_selection.cpp
  USES core)
