# The command, its inputs and MPI are tested in tests/interfaces.
dpsinter_test(train
  SOURCES gradient_test.cpp hooks_test.cpp lessons_test.cpp parts_test.cpp value_gradient_test.cpp
  LIBRARIES test_models dpsinter_train)
set(example ${PROJECT_SOURCE_DIR}/examples/copper)
dpsinter_fuzzer(training_input SOURCE ../fuzz/training_input.cpp
  SEEDS ${example}/input.json ${CMAKE_CURRENT_SOURCE_DIR}/fuzz_seed.yaml
        ${CMAKE_CURRENT_SOURCE_DIR}/fuzz_seed_older.json LIBRARIES dpsinter_train)
