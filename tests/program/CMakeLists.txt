dpsinter_test(program
  SOURCES program_test.cpp
  LIBRARIES test_models dpsinter_compress)
