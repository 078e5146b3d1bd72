dpsinter_test(compress
  SOURCES algorithms_test.cpp corpus_test.cpp
  LIBRARIES test_models dpsinter_compress dpsinter_formats)
