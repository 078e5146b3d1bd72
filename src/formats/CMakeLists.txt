dpsinter_layer(formats
  SOURCES deepmd_table.cpp description.cpp model_file.cpp model_paths.cpp outputs.cpp refusal.cpp
          transfer_file.cpp yaml.cpp dps/architecture.cpp dps/dps.cpp dps/safetensors.cpp
          dpmodel/document.cpp dpmodel/dp_file.cpp dpmodel/electrons.cpp dpmodel/read_atten.cpp
          dpmodel/read_block.cpp dpmodel/representable.cpp dpmodel/sink.cpp dpmodel/source.cpp
          dpmodel/supported.cpp dpmodel/write_block.cpp dpmodel/write_document.cpp dpmodel/yaml_file.cpp
          torch/archive.cpp torch/early_layout.cpp torch/pickle.cpp torch/read_torch.cpp torch/tensor.cpp
          conversion.cpp dpmodel/dpa4c.cpp torch/dpa4c_modules.cpp branches.cpp dps/branch_file.cpp
          dpmodel/read_values.cpp dpmodel/write_values.cpp
  USES core model tables systems
  LIBRARIES nlohmann_json::nlohmann_json HDF5::HDF5 ZLIB::ZLIB PkgConfig::libzip PkgConfig::yaml_cpp)
# Readers mostly walk descriptions. Like this they build in a fraction of the time.
target_compile_options(dpsinter_formats PRIVATE $<$<CONFIG:Release>:-O1>)
add_subdirectory(tensorflow)
