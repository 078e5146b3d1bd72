dpsinter_test(tune
  SOURCES sampler_test.cpp tuner_test.cpp
  LIBRARIES test_models dpsinter_tune)
