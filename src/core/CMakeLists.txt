dpsinter_layer(core
  SOURCES array.cpp file.cpp log.cpp progress.cpp shared_files.cpp text.cpp threads.cpp
  LIBRARIES OpenMP::OpenMP_CXX spdlog::spdlog)
target_link_libraries(dpsinter_core PUBLIC fmt::fmt)
