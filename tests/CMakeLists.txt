find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

add_library(test_support STATIC support/files.cpp)
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(test_support PRIVATE DPSINTER_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(test_support PUBLIC dpsinter_core GTest::gmock GTest::gtest_main)

add_library(test_models STATIC support/models.cpp)
target_link_libraries(test_models PUBLIC test_support dpsinter_measure)
target_compile_options(test_models PRIVATE -O0)

# A property's cases take the same paths, so the slow sanitizers get fewer.
set(property_cases 12)
if(DPSINTER_SANITIZE)
  set(property_cases 4)
endif()

# dpsinter_test(NAME SOURCES file... LIBRARIES target...)
function(dpsinter_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(test_${name} ${arg_SOURCES})
  target_link_libraries(test_${name} PRIVATE test_support ${arg_LIBRARIES})
  # Tests are not what is timed, and they compile in half the time like this.
  target_compile_options(test_${name} PRIVATE -O0)
  set_target_properties(test_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  gtest_discover_tests(test_${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
    PROPERTIES ENVIRONMENT "RC_PARAMS=seed=20261225 max_success=${property_cases}")
endfunction()

# dpsinter_fuzzer(NAME SOURCE file SEEDS path... LIBRARIES target...)
#
# With DPSINTER_FUZZ this is a libFuzzer program. Otherwise fuzz/replay.cpp runs its seeds, whole,
# cut short and corrupted. Either way its test is short and seeded.
function(dpsinter_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "SOURCE" "SEEDS;LIBRARIES")
  add_executable(fuzz_${name} ${arg_SOURCE})
  target_link_libraries(fuzz_${name} PRIVATE ${arg_LIBRARIES})
  target_compile_options(fuzz_${name} PRIVATE -O0)
  set_target_properties(fuzz_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  if(DPSINTER_FUZZ)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    list(JOIN arg_SEEDS "," seeds)
    add_test(NAME Fuzz.${name} COMMAND fuzz_${name} -seed=1 -runs=250 -seed_inputs=${seeds})
  else()
    target_link_libraries(fuzz_${name} PRIVATE fuzz_replay)
    add_test(NAME Fuzz.${name} COMMAND fuzz_${name} ${arg_SEEDS})
  endif()
endfunction()

add_library(fuzz_replay STATIC fuzz/replay.cpp)
target_link_libraries(fuzz_replay PRIVATE dpsinter_core)

foreach(area core tables systems tensorflow torch dps engine program compress tune train cuda capi ipi plugin cli)
  add_subdirectory(${area})
endforeach()
