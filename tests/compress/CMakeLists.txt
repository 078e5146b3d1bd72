dpsinter_test(compress
  SOURCES algorithms_test.cpp corpus_test.cpp frames_test.cpp guard_test.cpp plan_test.cpp
          reductions_test.cpp students_test.cpp timing_test.cpp trained_test.cpp
  LIBRARIES test_models dpsinter_compress dpsinter_formats Eigen3::Eigen nlohmann_json::nlohmann_json)
