dpsinter_layer(formats
  SOURCES deepmd_table.cpp model_file.cpp model_paths.cpp
          dps/architecture.cpp dps/dps.cpp dps/safetensors.cpp
          dpmodel/document.cpp dpmodel/dp_file.cpp dpmodel/write_document.cpp
          dpmodel/yaml_file.cpp
          torch/archive.cpp torch/pickle.cpp torch/read_torch.cpp torch/tensor.cpp
  USES core model systems
  LIBRARIES nlohmann_json::nlohmann_json HDF5::HDF5 ZLIB::ZLIB PkgConfig::libzip PkgConfig::yaml_cpp)
# These only walk descriptions, and they build in half the time like this.
set_source_files_properties(dps/architecture.cpp dpmodel/document.cpp dpmodel/dp_file.cpp
  dpmodel/write_document.cpp dpmodel/yaml_file.cpp torch/pickle.cpp torch/read_torch.cpp
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
add_subdirectory(tensorflow)
