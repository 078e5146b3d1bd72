dpsinter_layer(formats
  SOURCES model_file.cpp
  USES core model
  LIBRARIES nlohmann_json::nlohmann_json ZLIB::ZLIB)
if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/tensorflow/CMakeLists.txt)
  add_subdirectory(tensorflow)
endif()
