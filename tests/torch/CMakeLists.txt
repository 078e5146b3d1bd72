dpsinter_test(torch
  SOURCES bad_input_test.cpp models_test.cpp
  LIBRARIES test_models dpsinter_formats nlohmann_json::nlohmann_json)

set(models ${PROJECT_SOURCE_DIR}/tests/fixtures/torch)
dpsinter_fuzzer(pickle SOURCE ../fuzz/pickle.cpp SEEDS ${models}/plain/model.pt
  LIBRARIES dpsinter_formats nlohmann_json::nlohmann_json)
dpsinter_fuzzer(yaml SOURCE ../fuzz/yaml.cpp SEEDS ${models}/params/model.yaml LIBRARIES dpsinter_formats)
dpsinter_fuzzer(dp SOURCE ../fuzz/dp.cpp SEEDS ${models}/plain/reference/cluster/type.raw
  LIBRARIES dpsinter_formats nlohmann_json::nlohmann_json HDF5::HDF5)
target_compile_definitions(fuzz_dp PRIVATE DPSINTER_MODELS="${models}")
