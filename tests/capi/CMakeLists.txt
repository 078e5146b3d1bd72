dpsinter_test(capi
  SOURCES api_test.cpp
  LIBRARIES test_models dpsinter_capi)
