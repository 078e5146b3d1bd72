dpsinter_test(dps
  SOURCES dps_test.cpp
  LIBRARIES test_models dpsinter_formats nlohmann_json::nlohmann_json)

dpsinter_fuzzer(dps
  SOURCE ../fuzz/dps.cpp
  SEEDS ${PROJECT_SOURCE_DIR}/tests/fixtures/dps/version-1/float32/model.dps
        ${PROJECT_SOURCE_DIR}/tests/fixtures/dps/version-1/float64/model.dps
        ${PROJECT_SOURCE_DIR}/tests/fixtures/dps/version-2/guarded/model.dps
        ${PROJECT_SOURCE_DIR}/tests/fixtures/dps/version-2/tuned.dps
  LIBRARIES dpsinter_tune)
