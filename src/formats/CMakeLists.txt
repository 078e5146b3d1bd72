dpsinter_layer(formats
  SOURCES model_file.cpp model_paths.cpp dps/architecture.cpp dps/dps.cpp dps/safetensors.cpp
  USES core model
  LIBRARIES nlohmann_json::nlohmann_json ZLIB::ZLIB)
add_subdirectory(tensorflow)
