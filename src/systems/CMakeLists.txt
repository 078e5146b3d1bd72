dpsinter_layer(systems
  SOURCES cell.cpp frame.cpp neighbor_grid.cpp neighbor_selection.cpp neighbor_stat.cpp
          read_system.cpp
          io/deepmd.cpp io/fields.cpp io/folder.cpp io/npy.cpp io/raw.cpp
  USES core)
