dpsinter_layer(core
  SOURCES array.cpp file.cpp installation.cpp log.cpp progress.cpp shared_files.cpp text.cpp threads.cpp
  LIBRARIES OpenMP::OpenMP_CXX spdlog::spdlog ${CMAKE_DL_LIBS})
set_source_files_properties(installation.cpp PROPERTIES
  COMPILE_DEFINITIONS DPSINTER_LIBDIR="${CMAKE_INSTALL_LIBDIR}")
target_link_libraries(dpsinter_core PUBLIC fmt::fmt)
